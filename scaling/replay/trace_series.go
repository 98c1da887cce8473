package replay

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit"
)

// series is one curve in a file, whose values have not been read yet.
type series struct {
	// name has a part for each label, and one for the column or statistic.
	name              []string
	times             []moment
	timeCells, values []cell
}

func (s *series) String() string { return strings.Join(s.name, " ") }

// seriesSet holds a file's series, in the order in which they first appear.
type seriesSet struct {
	all    []*series
	byName map[string]*series
}

func (set *seriesSet) add(name []string, at moment, timeCell, value cell) {
	key := strings.Join(name, "\x00")
	s := set.byName[key]
	if s == nil {
		if set.byName == nil {
			set.byName = map[string]*series{}
		}
		s = &series{name: slices.Clone(name)}
		set.all, set.byName[key] = append(set.all, s), s
	}
	s.times, s.timeCells, s.values = append(s.times, at), append(s.timeCells, timeCell), append(s.values, value)
}

// list quotes the first names, for a message.
func list[T any](names []T) string {
	const most = 12
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", list(names[:most]), len(names)-most)
	}
	return fmt.Sprintf("%q", any(names))
}

func (set *seriesSet) pick(format Format, header cell) ([]*series, error) {
	picked := set.all
	for _, option := range [][2]string{{"Column", format.Column}, {"Series", format.Series}} {
		matches := func(name string) bool {
			return option[1] == "" || strings.EqualFold(name, strings.TrimSpace(option[1]))
		}
		kept := slices.DeleteFunc(slices.Clone(picked), func(s *series) bool { return !matches(s.String()) && !slices.ContainsFunc(s.name, matches) })
		if len(kept) == 0 && len(picked) > 0 {
			return nil, fleetkit.Invalid(option[0], "%q is not among %s, nor one of their labels in full", option[1], list(picked))
		}
		picked = kept
	}
	if len(picked) > 1 && !format.Sum {
		return nil, header.invalid("cannot tell which of %s is the demand; pick one with the column or series option, or add them with the sum option", list(picked))
	}
	return picked, nil
}

// point is a value at a time, and where the time was written.
type point struct {
	cell
	time  time.Time
	value float64
}

// trace adds up the series that are picked. decimal returns the mark of some cells, if it is known.
func (set *seriesSet) trace(format Format, header cell, decimal func([]cell) string) (Trace, error) {
	picked, err := set.pick(format, header)
	if err != nil {
		return Trace{}, err
	}
	var values []cell
	for _, s := range picked {
		values = append(values, s.values...)
	}
	numbers, err := readNumbers(values, decimal(values), "demand")
	if err != nil {
		return Trace{}, err
	}
	var curves [][]point
	for _, s := range picked {
		points, err := s.points(numbers[:len(s.values)], format.Scale)
		if err != nil {
			return Trace{}, err
		}
		curves, numbers = append(curves, points), numbers[len(s.values):]
	}
	all := slices.Concat(curves...)
	if err := sortPoints(all); err != nil {
		return Trace{}, err
	}
	trace := Trace{Start: all[0].time.Truncate(time.Minute)}
	total := make([]float64, trace.minute(all[len(all)-1].time)+1)
	for _, points := range curves {
		trace.addCurve(total, points)
	}
	for _, value := range total {
		trace.Demand = append(trace.Demand, int(min(value, maxSessions)+0.5))
	}
	return trace, nil
}

// points returns the values that are present, in order of time.
func (s *series) points(numbers []number, scale float64) (points []point, err error) {
	newestFirst, at := s.times[0].After(s.times[len(s.times)-1].Time), s.times[0].Time
	for i, n := range numbers {
		if i > 0 {
			at = s.times[i].following(at, newestFirst)
		}
		if n.value < 0 || n.value*scale > maxSessions {
			return nil, s.values[i].invalid("demand %q is not from 0 to %d", s.values[i].text, maxSessions)
		}
		if n.present {
			points = append(points, point{s.timeCells[i], at, n.value * scale})
		}
	}
	slices.SortStableFunc(points, func(a, b point) int { return a.time.Compare(b.time) })
	for i := 1; i < len(points); i++ {
		if p, before := points[i], points[i-1]; p.time.Equal(before.time) && p.value != before.value {
			return nil, p.invalid("%q is also on line %d, with other demand; each series needs a label, and local times need the time zone option where the clocks go back", p.text, before.line)
		}
	}
	return points, nil
}

// sortPoints puts points in order of time, and checks the limits of a trace.
func sortPoints(points []point) error {
	if len(points) == 0 {
		return fleetkit.Invalid("trace", "no row has a value for demand")
	}
	slices.SortStableFunc(points, func(a, b point) int { return a.time.Compare(b.time) })
	for i, p := range points[1:] {
		switch {
		case p.time.Sub(points[i].time) > maxTraceGap:
			return p.invalid("%w: %q is more than 31 days after %q", fleetkit.ErrLimit, p.text, points[i].text)
		case p.time.Sub(points[0].time) > maxTraceSpan:
			return p.invalid("%w: the trace spans more than five years", fleetkit.ErrLimit)
		}
	}
	return nil
}

func (t Trace) minute(at time.Time) int { return int(at.Sub(t.Start) / time.Minute) }

// addCurve adds the highest point of each minute, and straight lines between them.
func (t Trace) addCurve(total []float64, points []point) {
	last, lastValue := len(total), 0.0
	for len(points) > 0 {
		minute, value := t.minute(points[0].time), 0.0
		for ; len(points) > 0 && t.minute(points[0].time) == minute; points = points[1:] {
			value = max(value, points[0].value)
		}
		for m := last + 1; m < minute; m++ {
			total[m] += lastValue + (value-lastValue)*float64(m-last)/float64(minute-last)
		}
		total[minute] += value
		last, lastValue = minute, value
	}
}
