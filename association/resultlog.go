package association

import (
	"slices"
	"sync"
	"time"

	"github.com/fleetkit/fleetkit/association/internal/plan"
	"github.com/fleetkit/fleetkit/internal/state"
)

// storedResult is a result as history holds it. JSON takes six bytes for a
// control character, so outputs that have many are stored in base64.
type storedResult struct {
	plan.Result
	// Raw, if set, holds the node's output and then each step's.
	Raw [][]byte `json:",omitzero"`
}

// resultLog is the core's way to the log of results.
type resultLog struct{ log *state.Log[storedResult] }

var resultBuffers = sync.Pool{New: func() any { return new([]storedResult) }}

func (l resultLog) Last() int64 { return l.log.Last() }

func (l resultLog) Append(now time.Time, results ...plan.Result) int64 {
	buffer := resultBuffers.Get().(*[]storedResult)
	defer resultBuffers.Put(buffer)
	stored := slices.Grow((*buffer)[:0], len(results))[:len(results)]
	defer clear(stored)
	for i, r := range results {
		stored[i].Result = r
		if r.Output != "" || len(r.Steps) > 0 {
			stored[i].pack()
		}
	}
	*buffer = stored
	return l.log.Append(now, stored...)
}

func (s *storedResult) outputs() []*string {
	outputs := []*string{&s.Output}
	for i := range s.Steps {
		outputs = append(outputs, &s.Steps[i].Output)
	}
	return outputs
}

func (s *storedResult) pack() {
	s.Steps = slices.Clone(s.Steps)
	size, escaped := 0, 0
	for _, output := range s.outputs() {
		size += len(*output)
		for _, c := range []byte(*output) {
			if c < ' ' && c != '\n' && c != '\t' || c == '<' || c == '>' || c == '&' {
				escaped++
			}
		}
	}
	if 5*escaped <= size/3 {
		return
	}
	for _, output := range s.outputs() {
		s.Raw, *output = append(s.Raw, []byte(*output)), ""
	}
}

func (s storedResult) public() NodeResult {
	for i, output := range s.outputs() {
		if i < len(s.Raw) {
			*output = string(s.Raw[i])
		}
	}
	return publicResult(s.Result)
}
