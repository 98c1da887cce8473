package shell

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

const (
	maxScript = 1 << 20
	// A record outlasts its deadline by at least these many hours. The margin
	// for a forgotten key covers replicas whose clocks disagree.
	uncollectedHours = 7 * 24
	forgottenHours   = 1
)

var keyPattern = regexp.MustCompile(`^[a-z0-9-]{1,63}$`)

// request returns a function that composes a call of one function of node.sh.
// The braces keep a request that arrives in part from running.
func (e *Executor) request(verb string, cmd backend.Command, variables string) func() string {
	return func() string {
		now, deadline := e.Clock.Now(), hours(cmd.Deadline)
		left := max(0, cmd.Deadline.Sub(now)/(10*time.Millisecond))
		// Rounding to a day keeps the lists of uncollected keys few.
		stale := (max(deadline, hours(now))+uncollectedHours)/24*24 + 24
		return fmt.Sprintf("{ dir=%s key=%s left=%d today=%d stale=%d spent=%d %s; %s; }\n",
			quotePath(path.Join(e.Dir, "commands")), quote("key-"+cmd.Key), left,
			hours(now), stale, deadline+forgottenHours, variables, verb)
	}
}

func hours(t time.Time) int64 { return t.Unix() / 3600 }

func checkCommand(cmd backend.Command) error {
	switch {
	case !keyPattern.MatchString(cmd.Key):
		return fmt.Errorf("%w: Key %q does not match %s", backend.ErrPermanent, cmd.Key, keyPattern)
	case cmd.Deadline.IsZero():
		return fmt.Errorf("%w: Deadline is required", backend.ErrPermanent)
	}
	return nil
}

// jobVariables returns the assignments that tell the node what to run.
func (e *Executor) jobVariables(cmd backend.Command) (string, error) {
	doc := cmd.Document
	if doc.Name != backend.ShellScript {
		return "", fmt.Errorf("document %q: only %q can be run", doc.Name, backend.ShellScript)
	}
	for name := range doc.Parameters {
		if name != "commands" && name != "workingDirectory" {
			return "", fmt.Errorf("parameter %q: want commands or workingDirectory", name)
		}
	}
	lines, dirs := doc.Parameters["commands"], doc.Parameters["workingDirectory"]
	script, workdir := strings.Join(lines, "\n"), strings.Join(dirs, "")
	switch {
	case len(lines) == 0:
		return "", errors.New("parameter commands is required")
	case len(script) > maxScript:
		return "", fmt.Errorf("parameter commands is over %d bytes", maxScript)
	case len(dirs) > 1:
		return "", errors.New("parameter workingDirectory takes one value")
	case strings.ContainsRune(script+workdir+cmd.Node.ID, 0):
		return "", errors.New("a shell cannot take a NUL byte in a parameter or a node's ID")
	}
	// One byte more than is kept shows that there was more.
	return fmt.Sprintf("node=%s script=%s workdir=%s limit=%d",
		quote(cmd.Node.ID), quote(script), quotePath(workdir), e.MaxOutput+1), nil
}

// quote makes any text one word of sh.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// quotePath also keeps a path from being taken for an option, or looked up in CDPATH.
func quotePath(p string) string {
	if !path.IsAbs(p) {
		p = "./" + p
	}
	return quote(p)
}
