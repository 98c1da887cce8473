package shell

import (
	"slices"
	"strconv"
	"strings"

	"github.com/fleetkit/fleetkit/backend"
)

// killed is the status of a script that died of SIGKILL.
const killed = 137

// record is a node's account of a command that has ended. records.sh lists its words.
type record struct {
	reply
	currentBoot string
}

func (r record) has(word string) bool { return slices.Contains(r.words, word) }

// value returns the value of a word such as "job=12;", or "".
func (r record) value(name string) string {
	for _, word := range r.words {
		if value, ok := strings.CutPrefix(word, name+"="); ok {
			return strings.TrimSuffix(value, ";")
		}
	}
	return ""
}

func (r record) result(maxOutput int) backend.Result {
	output := string(r.output)
	if extra := len(output) - maxOutput; extra > 0 {
		output = "[earlier output dropped]\n" + output[extra:]
	}
	result := backend.Result{Output: strings.ToValidUTF8(output, "\uFFFD"), StillRunning: r.has("survives")}
	code, err := strconv.Atoi(r.words[len(r.words)-1])
	switch {
	case err != nil:
		code = -1
		result.Steps = []backend.Step{{
			Name:  backend.ShellScript,
			Error: "no exit status was recorded: the node restarted, ran out of disk, or killed the supervising shell",
		}}
	case code > 255:
		code = 128 + code%128 // ksh93 adds 256 to the number of a signal, and yash 384.
	}
	result.ExitCode = code
	// Format 1 records no job. It sent only SIGKILL, so there a script with a
	// status of its own had ended just before.
	if r.value("job") != "" || err != nil || code == killed {
		result.TimedOut, result.Interrupted = r.has("timed-out"), r.has("interrupted")
	}
	return result
}
