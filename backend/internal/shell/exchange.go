package shell

import (
	"bytes"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/target"
)

//go:embed node.sh
var nodeScript string

// maxNoise is room for what a login script prints, and for error messages.
const maxNoise = 64 << 10

// errCut means that a request was sent and no reply came.
var errCut = errors.New("lost touch with the node")

// reply is what a node answered.
type reply struct {
	words  []string
	output []byte
}

// exchange is one request to one shell. It is the shell's standard output and,
// after node.sh, its standard input.
type exchange struct {
	// mark begins the node's own lines. Being random, no output can imitate it.
	mark    string
	limit   int
	compose func() string
	// wake is closed when the node is ready or the exchange is over.
	wake    chan struct{}
	request io.Reader

	mu          sync.Mutex
	printed     []byte
	sent, ended bool
}

// call sends the request that compose returns, once the node is ready for it.
func (e *Executor) call(ctx context.Context, node target.Node, compose func() string) (reply, error) {
	if err := ctx.Err(); err != nil {
		return reply{}, err
	}
	x := &exchange{mark: rand.Text(), limit: e.MaxOutput + maxNoise, compose: compose, wake: make(chan struct{})}
	err := e.Transport(ctx, node, io.MultiReader(strings.NewReader("mark="+x.mark+"\n"+nodeScript), x), x)
	printed, sent := x.end()

	before, last, _ := bytes.Cut(printed, []byte("\n"+x.mark+" "))
	line, _, complete := bytes.Cut(last, []byte("\n"))
	switch {
	case sent && complete && string(line) == "refused":
		return reply{}, fmt.Errorf("%w: %s", backend.ErrPermanent, excerpt(before))
	case sent && complete:
		_, output, _ := bytes.Cut(before, []byte(x.mark+":"))
		return reply{words: strings.Split(string(line), " "), output: output}, nil
	case ctx.Err() != nil:
		return reply{}, ctx.Err()
	case sent && err != nil:
		return reply{}, fmt.Errorf("%w: %s", errCut, err.Error())
	case sent:
		return reply{}, fmt.Errorf("%w: its shell ended, printing %q", errCut, excerpt(printed))
	case err != nil:
		return reply{}, err
	}
	return reply{}, fmt.Errorf("%w: the node did not run /bin/sh, and printed %q", backend.ErrPermanent, excerpt(printed))
}

func (x *exchange) Write(p []byte) (int, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.ended {
		return len(p), nil
	}
	x.printed = append(x.printed, p[:min(len(p), x.limit-len(x.printed))]...)
	if !x.sent {
		if _, rest, ready := bytes.Cut(x.printed, []byte(x.mark+" ready\n")); ready {
			x.printed, x.sent, x.request = rest, true, strings.NewReader(x.compose())
			close(x.wake)
		}
	}
	return len(p), nil
}

func (x *exchange) Read(p []byte) (int, error) {
	<-x.wake
	if x.request == nil {
		return 0, io.EOF
	}
	return x.request.Read(p)
}

// end returns what the node has printed, and whether it may have the request.
func (x *exchange) end() (printed []byte, sent bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.ended = true
	if !x.sent {
		close(x.wake)
	}
	return x.printed, x.sent
}

func excerpt(printed []byte) []byte {
	return bytes.TrimSpace(printed[max(0, len(printed)-512):])
}
