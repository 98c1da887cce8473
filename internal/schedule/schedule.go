package schedule

import (
	"fmt"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit"
)

// Kind is the form of an expression.
type Kind string

// The kinds of expression. Cron covers both dialects.
const (
	Cron Kind = "cron"
	Rate Kind = "rate"
	At   Kind = "at"
)

const maxLength = 1024

// Options places an expression in time.
type Options struct {
	// Zone is the IANA zone of cron and at expressions. Empty means UTC.
	Zone string
	// Anchor is what a rate counts from if Start is zero, usually the time of
	// creation. The first firing is one period after it.
	Anchor time.Time
	// Start and End bound the firings, inclusively. Zero is no bound. A rate
	// fires at Start and counts from there.
	Start, End time.Time
	// FireAtStart adds a firing at Start, whatever the expression.
	FireAtStart bool
}

// Schedule is a set of firing times. It is immutable.
type Schedule struct {
	kind    Kind
	series  series
	zone    *time.Location
	options Options
}

// series is the firings of an expression, without bounds.
type series interface {
	// next returns the first firing after t.
	next(t time.Time) (time.Time, bool)
}

// Parse reads an expression. An error wraps [fleetkit.ErrInvalidSchedule], and
// names the field as every spec does: Schedule, TimeZone or EndTime.
func Parse(expr string, o Options) (*Schedule, error) {
	zone, err := time.LoadLocation(o.Zone)
	if err != nil || o.Zone == "Local" { // which would mean something else on each replica
		return nil, fleetkit.Invalid("TimeZone", "%w: unknown time zone %q: want an IANA name such as Europe/Berlin", fleetkit.ErrInvalidSchedule, o.Zone)
	}
	if !o.End.IsZero() && o.End.Before(o.Start) {
		return nil, fleetkit.Invalid("EndTime", "%w: the end is before the start", fleetkit.ErrInvalidSchedule)
	}
	s := &Schedule{options: o, zone: zone}
	if err := s.parse(strings.TrimSpace(expr)); err != nil {
		return nil, fleetkit.Invalid("Schedule", "%w: %w", fleetkit.ErrInvalidSchedule, err)
	}
	return s, nil
}

func (s *Schedule) parse(expr string) (err error) {
	if len(expr) > maxLength {
		return fmt.Errorf("longer than %d bytes", maxLength)
	}
	form, body, wrapped := strings.Cut(expr, "(")
	if !wrapped {
		s.kind = Cron
		s.series, err = parseCrontab(expr, s.zone)
		return err
	}
	body, closed := strings.CutSuffix(body, ")")
	if !closed {
		return fmt.Errorf("%q does not end with a closing parenthesis", expr)
	}
	switch s.kind = Kind(strings.ToLower(strings.TrimSpace(form))); s.kind {
	case Cron:
		s.series, err = parseCron(body, s.zone)
	case Rate:
		s.series, err = parseRate(body, s.options)
	case At:
		s.series, err = parseAt(body, s.zone)
	default:
		err = fmt.Errorf("unknown form %q: want cron, rate or at", form)
	}
	return err
}

// Kind returns the form of the expression.
func (s *Schedule) Kind() Kind { return s.kind }

// Location returns the schedule's zone, which firings are reported in.
func (s *Schedule) Location() *time.Location { return s.zone }

// Next returns the first firing after t, or false if there never is one.
func (s *Schedule) Next(t time.Time) (time.Time, bool) {
	o := s.options
	if t.Before(o.Start) {
		if o.FireAtStart {
			return o.Start.In(s.zone), true
		}
		t = o.Start.Add(-time.Nanosecond)
	}
	next, ok := s.series.next(t)
	if !ok || !o.End.IsZero() && next.After(o.End) {
		return time.Time{}, false
	}
	return next.In(s.zone), true
}

// Latest returns the last firing at or before t, or false if there was none
// since 1970. Its cost does not depend on how many firings there have been.
func (s *Schedule) Latest(t time.Time) (time.Time, bool) {
	// Bisecting with Next means that the two cannot disagree.
	var latest time.Time
	for low, high := int64(-1), t.Unix(); low <= high; {
		middle := low + (high-low)/2
		if next, ok := s.Next(time.Unix(middle, 0)); ok && !next.After(t) {
			latest, low = next, max(middle+1, next.Unix())
		} else {
			high = middle - 1
		}
	}
	if latest.IsZero() {
		return latest, false
	}
	// A firing at Start may share its second with another.
	if next, ok := s.Next(latest); ok && !next.After(t) {
		latest = next
	}
	return latest, true
}
