package replay

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/fleetkit/fleetkit"
)

// table is the two columns of a trace file that matter.
type table struct {
	separator rune
	rows      []row
}

// row is one line of data, as text and then as read.
type row struct {
	line                int
	timeText, valueText string
	time                time.Time
	// value is NaN where the row has none.
	value float64
}

func (r row) invalid(format string, args ...any) error { return invalidLine(r.line, format, args...) }

func invalidLine(line int, format string, args ...any) error {
	return fleetkit.Invalid(fmt.Sprintf("line %d", line), format, args...)
}

// record is a line of the file that is neither blank nor a comment.
type record struct {
	line  int
	cells []string
}

func (r record) cell(i int) string {
	if i < 0 || i >= len(r.cells) {
		return ""
	}
	return r.cells[i]
}

// records reads up to limit records, or all if limit is negative.
func records(text string, separator rune, limit int) ([]record, error) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.Comment, reader.FieldsPerRecord, reader.LazyQuotes = separator, '#', -1, true
	reader.TrimLeadingSpace = separator != '\t'
	var all []record
	for len(all) != limit {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fleetkit.Invalid("trace", "%w", err)
		}
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(cell)
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if len(cells) > 0 {
			line, _ := reader.FieldPos(0)
			all = append(all, record{line, cells})
		}
	}
	return all, nil
}

// isData reports whether a record has a time, and something with a digit beside it.
func (r record) isData() bool {
	withDigits := slices.DeleteFunc(slices.Clone(r.cells), func(cell string) bool { return !hasDigit(cell) })
	return len(withDigits) >= 2 && slices.ContainsFunc(withDigits, isTime)
}

func hasDigit(s string) bool { return strings.ContainsFunc(s, unicode.IsDigit) }

// findSeparator returns the separator that makes data of most of the first lines.
func findSeparator(text string) (separator rune, ok bool) {
	best := 0
	for _, candidate := range []rune{'\t', ';', '|', ','} {
		head, _ := records(text, candidate, 200)
		if n := len(slices.DeleteFunc(head, func(r record) bool { return !r.isData() })); n > best {
			separator, best = candidate, n
		}
	}
	return separator, best > 0
}

// readTable finds the time and demand cells, passing over titles, footers and
// repeated headers.
func readTable(text, column string) (table, error) {
	if strings.TrimSpace(text) == "" {
		return table{}, fleetkit.Invalid("trace", "the file is empty")
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	separator, ok := findSeparator(text)
	if !ok {
		return table{}, fleetkit.Invalid("trace", "no row has both a time and a demand, as in the CSV line 2024-01-31T09:00:00Z,42; the file starts with %.60q", text)
	}
	all, err := records(text, separator, -1)
	if err != nil {
		return table{}, err
	}
	header, body := splitHeader(all)
	columns, err := findColumns(header, body[slices.IndexFunc(body, record.isData)], column)
	if err != nil {
		return table{}, err
	}

	t := table{separator: separator}
	for _, r := range body {
		when := r.cell(columns.time)
		if clock := r.cell(columns.clock); clock != "" {
			when += " " + clock
		}
		switch {
		case !hasDigit(when) && (when != "" || !hasDigit(r.cell(columns.demand))):
			continue // a total, or a header again
		case len(r.cells) == 1 && !isTime(when) && !strings.ContainsAny(when, ",;\t|"):
			continue // a note, or a count of rows
		case len(r.cells) > columns.width:
			return table{}, invalidLine(r.line, "has %d cells where %d were expected; a number that contains %q must be in quotes", len(r.cells), columns.width, separator)
		}
		t.rows = append(t.rows, row{line: r.line, timeText: when, valueText: r.cell(columns.demand)})
	}
	return t, nil
}

// splitHeader returns the header, which is empty if there is none, and the
// records from the first that has a time.
func splitHeader(all []record) (header record, body []record) {
	first := firstData(all)
	for i, r := range slices.Backward(all[:first]) {
		if len(r.cells) < 2 || slices.ContainsFunc(r.cells, isTime) {
			continue
		}
		if named := slices.ContainsFunc(r.cells, timeHeader.MatchString); named || header.cells == nil {
			if header, body = r, all[i+1:]; named {
				break
			}
		}
	}
	if header.cells == nil {
		body = all[first:]
	}
	return header, body
}

// firstData returns the index of the first record of data. It passes over a
// title such as "Generated,2024-03-20,rows,2", whose time is not where the next
// record has it.
func firstData(all []record) int {
	first := slices.IndexFunc(all, record.isData)
	next := first + 1 + slices.IndexFunc(all[first+1:], record.isData)
	if timeColumn(record{}, all[first], "") != timeColumn(record{}, all[next], "") && !hasDigit(all[first].cells[0]) {
		return next
	}
	return first
}
