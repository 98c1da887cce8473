package schedule

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// field describes the values that one field of a cron expression takes.
type field struct {
	name     string
	min, max int
	// cycle is the period with which a range wraps around; zero if it cannot.
	cycle int
	// names stand for min and the values after it.
	names []string
}

var (
	weekdays = strings.Fields("SUN MON TUE WED THU FRI SAT")
	months   = strings.Fields("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC")

	second           = field{name: "second", max: 59, cycle: 60}
	minute           = field{name: "minute", max: 59, cycle: 60}
	hour             = field{name: "hour", max: 23, cycle: 24}
	dayOfMonth       = field{name: "day-of-month", min: 1, max: 31, cycle: 31}
	daysBeforeLast   = field{name: "day-of-month offset from L", max: 30}
	month            = field{name: "month", min: 1, max: 12, cycle: 12, names: months}
	dayOfWeek        = field{name: "day-of-week", min: 1, max: 7, cycle: 7, names: weekdays}
	weekOfMonth      = field{name: "day-of-week count after #", min: 1, max: 5}
	crontabDayOfWeek = field{name: "day-of-week", max: 7, cycle: 7, names: weekdays}
	year             = field{name: "year", min: 1970, max: 2199}
)

// set turns on the bit of each value in a list of terms.
func (f field) set(bits *uint64, list string) error {
	return f.each(list, func(v int) { *bits |= 1 << v })
}

// each visits the values in a list of terms.
func (f field) each(list string, visit func(int)) error {
	for term := range strings.SplitSeq(list, ",") {
		span, stride, stepped := strings.Cut(term, "/")
		from, to, err := f.span(span, stepped)
		if err != nil {
			return err
		}
		step := 1
		if stepped {
			if step, err = (field{name: f.name + " step", min: 1, max: f.max}).value(stride); err != nil {
				return err
			}
		}
		for v := from; v <= to; v += step {
			if v > f.max {
				visit(v - f.cycle)
			} else {
				visit(v)
			}
		}
	}
	return nil
}

// span reads *, a or a-b. The end of a range that wraps is past f.max.
func (f field) span(text string, stepped bool) (from, to int, err error) {
	if text == "*" {
		return f.min, f.max, nil
	}
	first, last, ranged := strings.Cut(text, "-")
	if from, err = f.value(first); err != nil {
		return 0, 0, err
	}
	switch {
	case !ranged && stepped:
		return from, f.max, nil
	case !ranged:
		return from, from, nil
	}
	if to, err = f.value(last); err != nil || to >= from {
		return from, to, err
	}
	if f.cycle == 0 {
		return 0, 0, fmt.Errorf("%s %q: the range runs backwards", f.name, text)
	}
	return from, to + f.cycle, nil
}

func (f field) value(text string) (int, error) {
	if i := slices.Index(f.names, strings.ToUpper(text)); i >= 0 {
		return f.min + i, nil
	}
	if n, err := strconv.ParseUint(text, 10, 16); err == nil && int(n) >= f.min && int(n) <= f.max {
		return int(n), nil
	}
	want := fmt.Sprintf("%d-%d", f.min, f.max)
	if len(f.names) > 0 {
		want += fmt.Sprintf(" or %s-%s", f.names[0], f.names[len(f.names)-1])
	}
	return 0, fmt.Errorf("%s %q: want %s", f.name, text, want)
}
