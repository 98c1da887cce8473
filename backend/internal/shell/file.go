package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"

	"github.com/fleetkit/fleetkit/backend"
)

// putFile offers the command's file by its checksum, and sends the content if
// the node asks for it.
func (c *call) putFile(ctx context.Context, s *session, g greeting) (reply, error) {
	file := *c.cmd.File
	if file.Open == nil {
		return reply{}, fmt.Errorf("%w: File.Open is required", backend.ErrPermanent)
	}
	upload, stop := context.WithCancel(ctx)
	defer stop()
	if g.left > 0 {
		defer c.Clock.AfterFunc(g.left, stop).Stop()
	}
	c.uploads.Store(c.cmd.Key, stop)
	defer c.uploads.Delete(c.cmd.Key)

	var err error
	if file.SHA256 == "" {
		file.SHA256, err = file.Copy(upload, io.Discard)
		if err != nil {
			return reply{}, sourceError(ctx, &file, err)
		}
		c.cmd.File = &file
	}
	r, err := c.send(ctx, s, request("left=%d target=%s sum=%s mode=%s owner=%s group=%s; put_file; exit",
		hundredths(g.left), quote(file.Path), strings.ToLower(file.SHA256), octal(file.Mode), quote(file.Owner), quote(file.Group)))
	if err != nil || r.words[0] != "send" {
		return r, err
	}
	return c.sendContent(ctx, upload, s, &file)
}

// sendContent streams a file until upload ends. The node discards content that
// ends early or has another checksum.
func (c *call) sendContent(ctx, upload context.Context, s *session, file *backend.File) (r reply, err error) {
	var receiving sync.WaitGroup
	receiving.Go(func() {
		r, err = s.receive(upload)
		_ = s.stdin.Close() // The node may have given up early.
	})
	_, copyErr := file.Copy(upload, s.stdin)
	_ = s.stdin.Close()
	receiving.Wait()
	switch {
	case err != nil:
		// After a stop, the next session finds the deadline passed, or the key claimed.
		return r, uncertain(ctx, err)
	case copyErr != nil && !errors.Is(copyErr, io.ErrClosedPipe):
		c.sent = upload.Err() != nil
		return r, sourceError(ctx, file, copyErr)
	}
	return r, nil
}

func sourceError(ctx context.Context, file *backend.File, err error) error {
	if errors.Is(err, context.Canceled) {
		return uncertain(ctx, err)
	}
	return fmt.Errorf("%w: the source of %s: %s", backend.ErrPermanent, file.Path, err.Error())
}

// octal returns a mode for chmod, or "" for none.
func octal(mode fs.FileMode) string {
	if mode == 0 {
		return ""
	}
	bits := uint32(mode & 0o7777)
	for flag, bit := range map[fs.FileMode]uint32{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if mode&flag != 0 {
			bits |= bit
		}
	}
	return fmt.Sprintf("%04o", bits)
}
