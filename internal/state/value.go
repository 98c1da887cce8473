package state

import (
	"bytes"
	"encoding/json"
)

// Clone returns v as it would read after being stored, sharing no memory with
// it. Use it on what a host passes in, and on what is handed back.
func Clone[V any](v V) (clone V, err error) {
	data, err := json.Marshal(v)
	if err == nil {
		err = json.Unmarshal(data, &clone)
	}
	return clone, err
}

// Equal reports whether a and b would be stored alike.
func Equal[V any](a, b V) bool {
	x, errA := json.Marshal(a)
	y, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(x, y)
}
