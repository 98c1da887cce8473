package shell

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/target"
)

// maxNoise is room for what a login script prints, and for error messages.
const maxNoise = 64 << 10

// Transport runs /bin/sh on a node, and returns nil once it has exited with
// any status. It passes on what either side writes at once, and the end of
// stdin. It returns soon after ctx ends, and does not wait for a read of stdin.
// Its errors wrap [backend.ErrUnreachable] or [backend.ErrPermanent].
type Transport func(ctx context.Context, node target.Node, stdin io.Reader, stdout io.Writer) error

// Feed copies a transport's stdin to its shell. It reports nothing, because a
// shell that is gone shows as a missing reply.
func Feed(shell io.WriteCloser, stdin io.Reader) {
	_, _ = io.Copy(shell, stdin)
	_ = shell.Close()
}

var (
	// errExited means that the shell ended without a reply.
	errExited = errors.New("the node's /bin/sh ended")
	// errRefused means that the node did nothing, and said why.
	errRefused = fmt.Errorf("%w on the node", backend.ErrPermanent)
)

// reply is what a node answered.
type reply struct {
	words  []string
	output []byte
}

// session is one shell on a node. It takes one request at a time.
type session struct {
	// mark begins the node's own lines. Being random, no output can imitate it.
	mark   string
	limit  int
	stdin  *io.PipeWriter
	stdout *bufio.Reader
	// abort ends the session without waiting for the node.
	abort context.CancelFunc
	// done is closed when the transport has returned.
	done chan struct{}
	// loaded holds the scripts that the shell has been sent.
	loaded []string
}

// startSession starts a shell. It outlasts ctx, and must be closed.
func (e *Executor) startSession(ctx context.Context, node target.Node) *session {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	requests, stdin := io.Pipe()
	stdout, replies := io.Pipe()
	s := &session{
		mark: rand.Text(), limit: max(e.MaxOutput, 2*maxLog) + maxNoise,
		stdin: stdin, stdout: bufio.NewReader(stdout), done: make(chan struct{}),
		abort: func() {
			cancel()
			_ = stdout.Close()
		},
	}
	go func() {
		defer close(s.done)
		defer func() {
			// A transport calls the host's functions, and no manager is on this stack.
			if p := recover(); p != nil {
				_ = replies.CloseWithError(fmt.Errorf("%w: panic: %v\n%s", backend.ErrPermanent, p, debug.Stack()))
			}
			_ = requests.Close()
		}()
		_ = replies.CloseWithError(e.Transport(ctx, node, requests, replies))
	}()
	return s
}

// load returns a script to send, or nothing if the shell has it already.
func (s *session) load(script string) string {
	if slices.Contains(s.loaded, script) {
		return ""
	}
	s.loaded = append(s.loaded, script)
	return script
}

// ask sends a request and returns its reply.
func (s *session) ask(ctx context.Context, request string) (reply, error) {
	// The node may print before it reads. A failed write shows as a missing reply.
	go func() { _, _ = io.WriteString(s.stdin, request) }()
	return s.receive(ctx)
}

func (s *session) receive(ctx context.Context) (reply, error) {
	defer context.AfterFunc(ctx, s.abort)()
	var printed []byte
	for prefix := []byte(s.mark + " "); ; {
		line, err := s.stdout.ReadSlice('\n')
		switch {
		case err == nil && bytes.HasPrefix(line, prefix):
			return s.parse(string(line[len(prefix):len(line)-1]), bytes.TrimSuffix(printed, []byte("\n")))
		case err == nil || errors.Is(err, bufio.ErrBufferFull):
			printed = append(printed, line[:min(len(line), s.limit-len(printed))]...)
		case ctx.Err() != nil:
			return reply{}, ctx.Err()
		case err == io.EOF: // A transport's error may wrap an EOF of its own.
			return reply{}, fmt.Errorf("%w, printing %q", errExited, excerpt(append(printed, line...)))
		default:
			return reply{}, err
		}
	}
}

func (s *session) parse(line string, printed []byte) (reply, error) {
	if line == "refused" {
		return reply{}, fmt.Errorf("%w: %s", errRefused, excerpt(printed))
	}
	_, output, _ := bytes.Cut(printed, []byte(s.mark+":"))
	return reply{words: strings.Split(line, " "), output: output}, nil
}

// close lets the shell exit, and waits for that until ctx ends.
func (s *session) close(ctx context.Context) {
	defer s.abort()
	defer context.AfterFunc(ctx, s.abort)()
	_ = s.stdin.Close()
	_, _ = io.Copy(io.Discard, s.stdout)
	<-s.done
}

func excerpt(printed []byte) []byte {
	return bytes.TrimSpace(printed[max(0, len(printed)-512):])
}
