package ratecontrol

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// MaxCount is the largest count that a [Limit] may hold. For no limit, use
// Percent(100).
const MaxCount = 9_999_999

// Limit is a number of tasks, given as a count or as a percentage of all
// tasks. The zero value means "the default", and differs from Count(0).
// Limits can be compared with ==. Their text and JSON form is "10" or "10%".
type Limit struct {
	n    int
	unit unit
}

type unit uint8

const (
	unset unit = iota
	count
	percent
)

// Count returns a limit of n tasks, from 0 to [MaxCount].
func Count(n int) Limit { return Limit{n, count} }

// Percent returns a limit of p percent of the tasks, from 0 to 100.
func Percent(p int) Limit { return Limit{p, percent} }

// ParseLimit reads a count such as "10" or a percentage such as "10%". It
// refuses signs, fractions, spaces, leading zeros and values out of range.
func ParseLimit(s string) (Limit, error) {
	digits, isPercent := strings.CutSuffix(s, "%")
	n, err := strconv.Atoi(digits)
	if err != nil || strconv.Itoa(n) != digits {
		return Limit{}, fmt.Errorf(`%.32q is neither a whole number like "10" nor a percentage like "10%%"`, s)
	}
	l := Count(n)
	if isPercent {
		l = Percent(n)
	}
	if err := l.check(0); err != nil {
		return Limit{}, err
	}
	return l, nil
}

// check reports whether the limit is unset, or in range and at least lowest.
func (l Limit) check(lowest int) error {
	highest := Count(MaxCount)
	if l.unit == percent {
		highest = Percent(100)
	}
	if !l.IsZero() && (l.n < lowest || l.n > highest.n) {
		return fmt.Errorf("must be from %v to %v, not %v", Limit{lowest, l.unit}, highest, l)
	}
	return nil
}

// IsZero reports whether l is the zero value, which stands for a default.
func (l Limit) IsZero() bool { return l.unit == unset }

// Of returns the number of tasks that l allows out of total. A percentage is
// rounded down. The zero value gives 0.
func (l Limit) Of(total int) int {
	if l.unit == percent {
		return total/100*l.n + total%100*l.n/100 // in two parts, so that it cannot overflow
	}
	return l.n
}

// String returns "10" or "10%", and "" for the zero value.
func (l Limit) String() string {
	switch l.unit {
	case count:
		return strconv.Itoa(l.n)
	case percent:
		return strconv.Itoa(l.n) + "%"
	default:
		return ""
	}
}

// MarshalText returns [Limit.String]. It refuses a limit that is out of range,
// which could not be read back.
func (l Limit) MarshalText() ([]byte, error) {
	if err := l.check(0); err != nil {
		return nil, err
	}
	return []byte(l.String()), nil
}

// UnmarshalText is [ParseLimit], except that empty text gives the zero value.
func (l *Limit) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*l = Limit{}
		return nil
	}
	parsed, err := ParseLimit(string(text))
	if err == nil {
		*l = parsed
	}
	return err
}

// UnmarshalJSON accepts a string, as [Limit.UnmarshalText] does, or a whole
// number, which is a count.
func (l *Limit) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	var text string
	if json.Unmarshal(data, &text) != nil {
		text = string(data)
	}
	return l.UnmarshalText([]byte(text))
}
