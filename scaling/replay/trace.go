package replay

import (
	"cmp"
	"io"
	"math"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fleetkit/fleetkit"
)

// Format settles what a trace file leaves open. The zero value suits any file
// that can be read in only one way.
type Format struct {
	// Column is the header of the demand column, for a file that has several
	// and none called "demand".
	Column string
	// TimeZone is that of times which name none, and of the trace's Start. It
	// defaults to UTC. Where its clocks go back, the order of the rows tells
	// the two hours apart.
	TimeZone *time.Location
	// Dates says how to read 01/02/2024, where no date in the file shows it.
	Dates DateOrder
	// Decimal is the decimal mark, "." or ",", where no number in the file
	// shows it.
	Decimal string
}

// DateOrder says whether the day or the month comes first in a date.
type DateOrder string

// The orders of a date.
const (
	DayFirst   DateOrder = "day-first"
	MonthFirst DateOrder = "month-first"
)

// The limits of a trace file.
const (
	maxTraceBytes = 256 << 20
	maxTraceSpan  = 5 * 366 * day
	maxTraceGap   = 31 * day
)

// ReadTrace reads a CSV file with a column of times and a column of demand, as
// spreadsheets and monitoring systems export it. The separator may be a comma,
// semicolon, tab or bar; the header is optional; rows may come in any order.
// Times are dates in the usual spellings, epoch times or spreadsheet serials.
//
// A minute with several rows takes the highest. A minute with none, or with an
// empty value, is interpolated. Demand is then rounded to whole sessions. A
// file may be up to 256 MiB and span five years, with gaps of up to 31 days.
//
// Bad input is a *fleetkit.FieldError that names the line. So is a file that
// could be read in two ways, until format says which.
func ReadTrace(r io.Reader, format Format) (Trace, error) {
	if !slices.Contains([]DateOrder{"", DayFirst, MonthFirst}, format.Dates) {
		return Trace{}, fleetkit.Invalid("Dates", "%q is not day-first or month-first", format.Dates)
	}
	if !slices.Contains([]string{"", ".", ","}, format.Decimal) {
		return Trace{}, fleetkit.Invalid("Decimal", "%q is not a point or a comma", format.Decimal)
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxTraceBytes+1))
	if err != nil {
		return Trace{}, err
	}
	if len(text) > maxTraceBytes {
		return Trace{}, fleetkit.Invalid("trace", "%w: the file is over 256 MiB", fleetkit.ErrLimit)
	}

	table, err := readTable(string(text), format.Column)
	if err != nil {
		return Trace{}, err
	}
	zone := cmp.Or(format.TimeZone, time.UTC)
	if err := readTimes(table.rows, format.Dates, zone); err != nil {
		return Trace{}, err
	}
	if err := readValues(table, format.Decimal); err != nil {
		return Trace{}, err
	}
	return perMinute(table.rows, zone)
}

// perMinute turns rows into a value for each minute from the first to the last.
func perMinute(rows []row, zone *time.Location) (Trace, error) {
	rows = slices.DeleteFunc(rows, func(r row) bool { return math.IsNaN(r.value) })
	if len(rows) == 0 {
		return Trace{}, fleetkit.Invalid("trace", "no row has a value for demand")
	}
	slices.SortStableFunc(rows, func(a, b row) int { return a.time.Compare(b.time) })
	for i, r := range rows[1:] {
		switch before := rows[i]; {
		case r.time.Equal(before.time) && r.value != before.value:
			return Trace{}, r.invalid("%q is also on line %d, with other demand; the file must hold one series, and local times need the time zone option where the clocks go back", r.timeText, before.line)
		case r.time.Sub(before.time) > maxTraceGap:
			return Trace{}, r.invalid("%w: %q is more than 31 days after %q on line %d", fleetkit.ErrLimit, r.timeText, before.timeText, before.line)
		case r.time.Sub(rows[0].time) > maxTraceSpan:
			return Trace{}, r.invalid("%w: the trace spans more than five years", fleetkit.ErrLimit)
		}
	}

	start := rows[0].time.Truncate(time.Minute).In(zone)
	minuteOf := func(r row) int { return int(r.time.Sub(start) / time.Minute) }
	demand := make([]int, minuteOf(rows[len(rows)-1])+1)
	last, lastValue := 0, 0.0
	for len(rows) > 0 {
		minute, value := minuteOf(rows[0]), 0.0
		for ; len(rows) > 0 && minuteOf(rows[0]) == minute; rows = rows[1:] {
			value = max(value, rows[0].value)
		}
		for t := last + 1; t < minute; t++ {
			demand[t] = int(lastValue + (value-lastValue)*float64(t-last)/float64(minute-last) + 0.5)
		}
		demand[minute], last, lastValue = int(value+0.5), minute, value
	}
	return Trace{Start: start, Demand: demand}, nil
}

// The years in which a time must lie.
const firstYear, lastYear = 1970, 2199
