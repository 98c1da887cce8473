package replay

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/check"
)

// Format settles what a trace file leaves open. The zero value suits any file
// that can be read in only one way. Names match in any case.
type Format struct {
	// Column and Series each keep the series that have this header, statistic, label
	// or name. Without either, a column called "demand" is picked. The name must be
	// whole: one of Prometheus's labels is written as in "job=api".
	Column, Series string
	// Sum adds up the series that are kept. Each is zero outside its own span.
	Sum bool
	// Scale multiplies demand before it is rounded. It defaults to 1.
	Scale float64
	// Time is the header of a curve's time column, for a table that has several.
	Time string
	// Start, and End or Length, are headers of a job log. A length is in seconds,
	// unless it or its header has a unit, or is written as [days-]h:mm:ss. Beside
	// starts in epoch milliseconds, as Jenkins gives them, it must have a unit.
	Start, End, Length string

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
	maxTraceBytes       = 256 << 20
	maxTraceSpan        = 5 * 366 * day
	maxTraceGap         = 31 * day
	firstYear, lastYear = 1970, 2199
)

// ReadTrace reads a curve of demand or a job log, in UTF-8 or UTF-16.
//
// A curve is the JSON of CloudWatch's get-metric-data or get-metric-statistics,
// or of Prometheus's query_range, or a table with a time in each row and a
// series in each column or under each label. A minute with several values takes
// the highest, and one with none is interpolated. Demand is then rounded.
//
// A job log is a table with a start, and an end or a length, in each row.
//
// A table's separator may be a comma, semicolon, tab or bar, and its rows may
// come in any order. A curve's header is optional. Titles above the rows, notes
// below them, comments, totals and repeated headers are passed over; any other row
// without a time is an error. A column of IDs labels series. Times are dates in
// the usual spellings, epoch times or spreadsheet serials. A file may be up to 256
// MiB and span five years, with gaps of up to 31 days.
//
// Bad input is a *fleetkit.FieldError that names the line. So is a file that
// could be read in two ways, until format says which.
func ReadTrace(r io.Reader, format Format) (Trace, error) {
	format.TimeZone, format.Scale = cmp.Or(format.TimeZone, time.UTC), cmp.Or(format.Scale, 1)
	if err := cmp.Or(
		check.OneOf("Dates", format.Dates, "", DayFirst, MonthFirst),
		check.OneOf("Decimal", format.Decimal, "", ".", ","),
		check.Range("Scale", format.Scale, 0, math.MaxFloat32),
		check.That(format.End == "" || format.Length == "", "Length", "cannot be named as well as End"),
	); err != nil {
		return Trace{}, err
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxTraceBytes+1))
	switch trimmed := bytes.TrimSpace(text); {
	case err != nil:
		return Trace{}, err
	case len(text) > maxTraceBytes:
		return Trace{}, fleetkit.Invalid("trace", "%w: the file is over 256 MiB", fleetkit.ErrLimit)
	case len(trimmed) == 0:
		return Trace{}, fleetkit.Invalid("trace", "the file is empty")
	case jsonStart.Match(trimmed):
		return readJSON(text, format)
	}
	t, err := readTable(string(text))
	if err != nil {
		return Trace{}, err
	}
	if t.isJobLog(format) {
		return t.readJobs(format)
	}
	return t.readCurve(format)
}

// cell is a piece of a file. JSON has no line.
type cell struct {
	line int
	text string
}

func (c cell) invalid(format string, args ...any) error {
	if c.line == 0 {
		return fleetkit.Invalid("trace", format, args...)
	}
	return fleetkit.Invalid(fmt.Sprintf("line %d", c.line), format, args...)
}

// readOneWay reads a column whose cells must all be written in one of several
// ways, such as with one decimal mark. It is an error if two ways fit every cell,
// and disagree.
func readOneWay[W any, T comparable](cells []cell, ways []W, read func(string, W) (T, bool), bad string, ambiguous func(c cell, a, b T) error) ([]T, error) {
	var found []T
	furthest := 0
	for _, way := range ways {
		values := make([]T, 0, len(cells))
		for _, c := range cells {
			value, ok := read(c.text, way)
			if !ok {
				break
			}
			values = append(values, value)
		}
		switch {
		case len(values) < len(cells):
			furthest = max(furthest, len(values))
		case found == nil:
			found = values
		default:
			for i, value := range values {
				if value != found[i] {
					return nil, ambiguous(cells[i], found[i], value)
				}
			}
		}
	}
	if found == nil {
		return nil, cells[furthest].invalid(bad, cells[furthest].text)
	}
	return found, nil
}
