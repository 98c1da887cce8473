package scaling

import (
	"encoding/json"
)

// Bound is a number that may be absent, which is not the same as zero. The zero
// value is absent. In JSON it is a number or null.
type Bound struct {
	value float64
	set   bool
}

// At returns the bound with the given value.
func At[T int | float64](value T) Bound { return Bound{value: float64(value), set: true} }

// Value returns the bound's value, and whether it has one.
func (b Bound) Value() (float64, bool) { return b.value, b.set }

// MarshalJSON writes a number, or null for an absent bound.
func (b Bound) MarshalJSON() ([]byte, error) {
	if !b.set {
		return []byte("null"), nil
	}
	return json.Marshal(b.value)
}

// UnmarshalJSON reads a number or null.
func (b *Bound) UnmarshalJSON(data []byte) error {
	var value *float64
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	*b = Bound{}
	if value != nil {
		*b = At(*value)
	}
	return nil
}

func (b Bound) or(absent float64) float64 {
	if b.set {
		return b.value
	}
	return absent
}
