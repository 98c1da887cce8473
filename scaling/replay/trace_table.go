package replay

import (
	"encoding/csv"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fleetkit/fleetkit"
)

var (
	timeHeader  = regexp.MustCompile(`(?i)time|date|epoch|^ts$|start`)
	buildNumber = regexp.MustCompile(`^#\d{1,9}( |$)`)
	totalLabel  = regexp.MustCompile(`(?i)^[^\pL\d]*((grand |sub)?totals?|sum|summe|gesamt|average|avg|mean|median|min|max|minimum|maximum|count)\b`)
)

// table is the rows of a CSV file that have a time. header has no cells if there is none.
type table struct {
	separator rune
	width     int
	header    record
	rows      []record
}

// record is a line of the file that is not blank.
type record struct {
	line  int
	cells []string
}

func (r record) at(i int) cell {
	if i < 0 || i >= len(r.cells) {
		return cell{r.line, ""}
	}
	return cell{r.line, r.cells[i]}
}

// isData reports whether a record has a time, and something with a digit beside it.
func (r record) isData() bool {
	withDigits := slices.DeleteFunc(slices.Clone(r.cells), func(text string) bool { return !hasDigit(text) })
	return len(withDigits) >= 2 && slices.ContainsFunc(withDigits, isTime)
}

// isComment tells a comment from a row that starts with a number such as #42.
func (r record) isComment() bool {
	return strings.HasPrefix(r.cells[0], "#") && (!buildNumber.MatchString(r.cells[0]) || !r.isData())
}

// hidesRows reports whether a quote that was left open has taken in later rows.
func (r record) hidesRows(separator rune) bool {
	return slices.ContainsFunc(r.cells, func(text string) bool {
		_, below, ok := strings.Cut(text, "\n")
		return ok && slices.ContainsFunc(records(below, separator, -1), func(row record) bool { return len(row.cells) >= len(r.cells) && row.isData() })
	})
}

// records reads up to limit records, or all if limit is negative.
func records(text string, separator rune, limit int) (all []record) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = separator, -1, true
	reader.TrimLeadingSpace = separator != '\t'
	for len(all) != limit {
		cells, err := reader.Read()
		if err != nil { // With these settings, the only error is the end.
			break
		}
		for i, text := range cells {
			cells[i] = strings.TrimSpace(text)
		}
		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}
		if len(cells) > 0 {
			line, _ := reader.FieldPos(0)
			all = append(all, record{line, cells})
		}
	}
	return all
}

// readTable uses the separator that makes data of most of the first lines.
func readTable(text string) (t table, err error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	most := 0
	for _, separator := range "\t;|," {
		if n := len(slices.DeleteFunc(records(text, separator, 200), func(r record) bool { return !r.isData() })); n > most {
			t.separator, most = separator, n
		}
	}
	if most == 0 {
		return t, fleetkit.Invalid("trace", "no row has both a time and a demand, as in the CSV line 2024-01-31T09:00:00Z,42; the file starts with %.60q", text)
	}
	all := records(text, t.separator, -1)
	if i := slices.IndexFunc(all, func(r record) bool { return r.hidesRows(t.separator) }); i >= 0 {
		return t, all[i].at(0).invalid("a quote is not closed, so the rows below it are part of one cell")
	}
	var titles []record
	t.header, titles, all = splitHeader(all)

	// Notes below the rows have no time, and no number beside their text.
	for last := all[len(all)-1]; !slices.ContainsFunc(last.cells, isTime) && !slices.ContainsFunc(last.cells[1:], isNumber) && !looksLikeData.MatchString(last.cells[0]); last = all[len(all)-1] {
		all = all[:len(all)-1]
	}
	t.rows = slices.DeleteFunc(all, func(r record) bool {
		isTotal := !hasDigit(r.cells[0]) && slices.ContainsFunc(r.cells, totalLabel.MatchString) && !r.isData()
		return isTotal || slices.ContainsFunc(titles, func(title record) bool { return slices.Equal(title.cells, r.cells) })
	})
	t.width = len(t.header.cells)
	if first := t.rows[0]; !hasDigit(first.at(t.width).text) || t.width == 0 {
		t.width = max(t.width, len(first.cells))
	}
	if i := slices.IndexFunc(t.rows, func(r record) bool { return len(r.cells) > t.width }); i >= 0 {
		return t, t.rows[i].at(0).invalid("has %d cells where %d were expected; a number that contains %q must be in quotes", len(t.rows[i].cells), t.width, t.separator)
	}
	return t, nil
}

// looksLikeData matches the start of a date, as in a last row that was cut short.
var looksLikeData = regexp.MustCompile(`^\d+[-/.:]\d`)

// splitHeader returns the header, all that is above the rows, and the rest. The
// header is the nearest line that names a time, or else the nearest of any, or
// else a comment just above the rows. Other comments are left out.
func splitHeader(all []record) (header record, titles, rest []record) {
	first := slices.IndexFunc(all, record.isData)
	var comment record
	if above := all[max(first-1, 0)]; above.isComment() && len(above.cells) == len(all[first].cells) {
		comment = above
	}
	all = slices.DeleteFunc(all, record.isComment)
	first = slices.IndexFunc(all, record.isData)
	// In a title such as "Generated,2024-03-20,rows,2", the time is not where the next row has it.
	next := first + 1 + slices.IndexFunc(all[first+1:], record.isData)
	if slices.IndexFunc(all[first].cells, isTime) != slices.IndexFunc(all[next].cells, isTime) && !hasDigit(all[first].cells[0]) {
		first = next
	}
	start := first
	for i, r := range slices.Backward(all[:first]) {
		if len(r.cells) < 2 || slices.ContainsFunc(r.cells, isTime) {
			continue
		}
		named := slices.ContainsFunc(r.cells, timeHeader.MatchString) || r.cells[0] == "Label" // as in CloudWatch's console
		if named || header.cells == nil {
			header, start = r, i+1
		}
		if named {
			break
		}
	}
	if header.cells == nil && comment.cells != nil {
		header = comment
		header.cells[0] = strings.TrimLeft(header.cells[0], "# ")
	}
	// A line of units may follow the header.
	for !slices.ContainsFunc(all[start].cells, hasDigit) {
		start++
	}
	return header, all[:start], all[start:]
}

func (t table) column(i int) []cell {
	cells := make([]cell, len(t.rows))
	for j, r := range t.rows {
		cells[j] = r.at(i)
	}
	return cells
}

// name returns a column's header, with its number if that is missing or repeated.
func (t table) name(i int) string {
	header := t.header.at(i).text
	if header == "" || len(t.named(header, nil)) > 1 {
		return strings.TrimSpace(fmt.Sprint(header, " column ", i+1))
	}
	return header
}

// named returns the columns with the given header or, if that is empty, with one of the usual.
func (t table) named(name string, usual *regexp.Regexp) (columns []int) {
	for i, header := range t.header.cells {
		if name == "" && usual.MatchString(header) || name != "" && strings.EqualFold(header, strings.TrimSpace(name)) {
			columns = append(columns, i)
		}
	}
	return columns
}

// only returns the one column, or an error that says which option settles it.
func (t table) only(columns []int, what, options string) (int, error) {
	if len(columns) == 1 {
		return columns[0], nil
	}
	names := t.header.cells
	if len(columns) > 1 {
		names = nil
		for _, i := range columns {
			names = append(names, t.name(i))
		}
	}
	return 0, t.header.at(0).invalid("cannot tell which of %s is %s; name it with %s", list(names), what, options)
}

// decimal returns the decimal mark of some cells, if it is known. Where commas
// separate cells, a point is a decimal point.
func (t table) decimal(format Format, cells []cell) string {
	if format.Decimal == "" && t.separator == ',' && !slices.ContainsFunc(cells, func(c cell) bool { return strings.Contains(c.text, ",") }) {
		return "."
	}
	return format.Decimal
}
