package schedule

import (
	"fmt"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

const (
	everyHour = 1<<24 - 1
	// searchYears reaches from the first year that a field can name to the last.
	searchYears = 230
)

// calendar fires when the wall clock of a zone matches its fields. A wall time
// is held as the UTC time with the same reading.
type calendar struct {
	fields cron.SpecSchedule
	zone   *time.Location
}

func newCalendar(fields cron.SpecSchedule, zone *time.Location) *calendar {
	fields.Location, fields.MaxSearchYears, fields.DSTSkip = time.UTC, searchYears, true
	return &calendar{fields: fields, zone: zone}
}

// parseAt reads a date and time as the calendar that matches only that.
func parseAt(body string, zone *time.Location) (series, error) {
	t, err := time.Parse("2006-01-02T15:04:05", strings.ToUpper(strings.TrimSpace(body)))
	if err != nil || t.Year() < year.min || t.Year() > year.max {
		return nil, fmt.Errorf("at %q: want yyyy-mm-ddThh:mm:ss with no zone, in %d-%d", body, year.min, year.max)
	}
	return parseCron(t.Format("5 4 15 2 1 ? 2006"), zone)
}

// next searches each stretch of constant UTC offset in turn.
func (c *calendar) next(t time.Time) (time.Time, bool) {
	from := time.Unix(max(t.Unix()+1, 0), 0)
	for {
		start, end := from.In(c.zone).ZoneBounds()
		if !end.IsZero() && !end.After(from) {
			// Past a zone's table, ZoneBounds ends a leap year a day early.
			end = end.Add(day)
		}
		offset := c.offset(from)
		match := c.fields.Next(c.earliestWall(from, start).Add(-time.Second))
		if match.IsZero() {
			// Only a clock that is about to be set back can match again.
			if end.IsZero() || end.Sub(from) > day {
				return time.Time{}, false
			}
		} else if next := match.Add(-offset); next.Before(from) {
			return from, true // The match is in the gap that ends at from.
		} else if end.IsZero() || next.Before(end) {
			return next, true
		}
		from = end
	}
}

// earliestWall returns the first wall time that fires at or after from, given
// when the clock last changed.
func (c *calendar) earliestWall(from, change time.Time) time.Time {
	wall := from.UTC().Add(c.offset(from))
	if change.IsZero() {
		return wall
	}
	reached := change.UTC().Add(c.offset(change.Add(-time.Second)))
	skipped := from.Equal(change) && reached.Before(wall)
	repeated := reached.After(wall) && c.fields.Hour != everyHour
	if skipped || repeated {
		return reached
	}
	return wall
}

func (c *calendar) offset(t time.Time) time.Duration {
	_, seconds := t.In(c.zone).Zone()
	return time.Duration(seconds) * time.Second
}
