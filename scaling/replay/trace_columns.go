package replay

import (
	"regexp"
	"slices"
	"strings"

	"github.com/fleetkit/fleetkit"
)

var (
	timeHeader = regexp.MustCompile(`(?i)time|date|epoch|^ts$`)
	clockCell  = regexp.MustCompile(`(?i)^\d{1,2}:\d\d(:\d\d(\.\d+)?)?\pZ?([ap]m)? ?(z|utc|[+-][\d:]+)?$`)
	// demandHeader allows a unit, as in "Demand (sessions)".
	demandHeader = regexp.MustCompile(`(?i)^demand\s*([(\[].*)?$`)
)

// columns says where things are in a record. clock is -1 unless the time of day
// has a column of its own.
type columns struct{ time, clock, demand, width int }

// isDemand reports whether a header is the one that the caller named or, if
// none was, is "demand".
func isDemand(name, demand string) bool {
	if demand == "" {
		return demandHeader.MatchString(name)
	}
	return strings.EqualFold(name, strings.TrimSpace(demand))
}

// timeColumn returns the index of the cell that is most surely the time, or -1.
func timeColumn(header, r record, demand string) int {
	column, best := -1, 0
	for i, cell := range r.cells {
		if isDemand(header.cell(i), demand) || !isTime(cell) {
			continue
		}
		score := 1
		if timeHeader.MatchString(header.cell(i)) {
			score++
		}
		if !isSerial(plainNumber(cell)) { // a large demand can pass for a spreadsheet's date
			score += 2
		}
		if score > best {
			column, best = i, score
		}
	}
	return column
}

func findColumns(header, first record, demand string) (columns, error) {
	c := columns{time: timeColumn(header, first, demand), clock: slices.IndexFunc(first.cells, clockCell.MatchString), width: max(len(header.cells), len(first.cells))}
	if header.cells != nil && len(first.cells) > len(header.cells) && hasDigit(first.cells[len(header.cells)]) {
		c.width = len(header.cells)
	}
	if c.time < 0 {
		return c, invalidLine(first.line, "none of %q is a time", first.cells)
	}

	var numeric, named []int
	for i := range c.width {
		if i == c.time || i == c.clock {
			continue
		}
		if isDemand(header.cell(i), demand) {
			named = append(named, i)
		}
		rowNumbers := i == 0 && header.cells != nil && header.cell(0) == "" // as pandas and R write
		if isNumber(first.cell(i)) && !rowNumbers || c.width == 2 {
			numeric = append(numeric, i)
		}
	}
	switch {
	case len(named) == 1:
		c.demand = named[0]
	case demand != "":
		return c, fleetkit.Invalid("Column", "there is not exactly one column %q among %q", demand, header.cells)
	case len(numeric) == 1:
		c.demand = numeric[0]
	case header.cells != nil:
		return c, invalidLine(header.line, "cannot tell which of %q is the demand; name it with the column option", header.cells)
	default:
		return c, invalidLine(first.line, "cannot tell which of %q is the demand; add a header that calls it \"demand\"", first.cells)
	}
	return c, nil
}
