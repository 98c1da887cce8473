package timetable

import (
	"cmp"
	"errors"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/internal/schedule"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// Hours is the times from each firing of one schedule to the next of another.
type Hours struct{ start, end *schedule.Schedule }

// ParseHours names the bad field in its error: From, Until or TimeZone.
func ParseHours(start, end, zone string) (*Hours, error) {
	from, fromErr := parseEdge("From", start, zone)
	to, toErr := parseEdge("Until", end, zone)
	if err := cmp.Or(fromErr, toErr, check.That(start != end, "Until", "is the same as From")); err != nil {
		return nil, err
	}
	return &Hours{from, to}, nil
}

func parseEdge(field, expr, zone string) (*schedule.Schedule, error) {
	times, err := schedule.Parse(expr, schedule.Options{Zone: zone, Anchor: time.Unix(0, 0)})
	if bad, ok := errors.AsType[*fleetkit.FieldError](err); ok && bad.Field == "Schedule" {
		return nil, &fleetkit.FieldError{Field: field, Err: bad.Err}
	}
	if err != nil {
		return nil, err
	}
	return times, check.That(times.Kind() != schedule.Rate, field, "must be a time of day or a date, not a rate")
}

// At reports whether now is within the hours, and when that may next change.
func (h *Hours) At(now time.Time) (within bool, until units.Instant) {
	started, hasStarted := h.start.Latest(now)
	ended, hasEnded := h.end.Latest(now)
	within = hasStarted && (!hasEnded || started.After(ended))
	edge := h.start
	if within {
		edge = h.end
	}
	if next, ok := edge.Next(now); ok && next.Before(units.Never.Time()) {
		return within, units.At(next)
	}
	return within, units.Never
}
