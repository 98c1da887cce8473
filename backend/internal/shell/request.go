package shell

import (
	"embed"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

const (
	// A record outlasts its deadline by at least these many hours. The margin
	// for a forgotten key covers replicas whose clocks disagree.
	uncollectedHours = 7 * 24
	forgottenHours   = 1
	// maxLog is how much of a command's output can be followed. Some shells
	// count ulimit's blocks in kilobytes, and so keep twice this.
	maxLog = 1 << 20
)

//go:embed node/*.sh
var nodeScripts embed.FS

var (
	recordsScript    = nodeScript("records")
	supervisorScript = nodeScript("supervisor")
	fileScript       = nodeScript("file")
)

// nodeScript returns a script without comments and indentation, because some
// shells read their input a byte at a time.
func nodeScript(name string) string {
	text, _ := nodeScripts.ReadFile("node/" + name + ".sh")
	var script strings.Builder
	for line := range strings.Lines(string(text)) {
		if code := strings.TrimLeft(line, "\t\n"); code != "" && code[0] != '#' {
			script.WriteString(code)
		}
	}
	return script.String()
}

// request composes one line for the node. The braces keep a request that
// arrives in part from running.
func request(format string, args ...any) string {
	return "{ " + fmt.Sprintf(format, args...) + "; }\n"
}

// keyRequest turns a session to a command's key, and calls a function of records.sh.
func (e *Executor) keyRequest(cmd backend.Command, verb string) string {
	dir, fallback := e.directory(cmd)
	now, deadline := hours(e.Clock.Now()), hours(cmd.Deadline)
	// Rounding to a day keeps the lists of uncollected keys few.
	stale := (max(deadline, now)+uncollectedHours)/24*24 + 24
	return request("dir=%s fallback=%s key=key-%s name=%s today=%d stale=%d spent=%d %s",
		quotePath(path.Join(dir, "commands")), flag(fallback), cmd.Key, quote(cmd.Machine), now, stale, deadline+forgottenHours, verb)
}

func (e *Executor) startRequest(cmd backend.Command, left time.Duration) string {
	script, workdir := scriptOf(cmd.Document), strings.Join(cmd.Document.Parameters["workingDirectory"], "")
	// One byte more than is kept shows that there was more.
	return request("%s left=%d grace=%d limit=%d log_blocks=%d node=%s script=%s workdir=%s; start",
		secretFunctions(cmd.Secrets), hundredths(left), hundredths(e.StopTimeout), e.MaxOutput+1, maxLog/512,
		quote(cmd.Node.ID), quote(script), quotePath(workdir))
}

func hours(t time.Time) int64 { return t.Unix() / 3600 }

func hundredths(d time.Duration) int64 { return max(0, d.Milliseconds()/10) }

func flag(set bool) string {
	if set {
		return "1"
	}
	return ""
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
