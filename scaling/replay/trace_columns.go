package replay

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// demandHeader allows a unit, as in "Demand (sessions)".
	demandHeader    = regexp.MustCompile(`(?i)^demand\s*([(\[].*)?$`)
	plainTimeHeader = regexp.MustCompile(`(?i)^[_@]?(time|timestamp|date|date.?time|ts)$`)
	labelHeader     = regexp.MustCompile(`(?i)series|metric|label|host|instance|pool|queue|region|zone`)
	idHeader        = regexp.MustCompile(`(?i:(^|[ _.-])id)$|[a-z]I[dD]$`)
	mayBeLength     = regexp.MustCompile(`(?i)duration|elapsed|run.?time|(seconds|secs|minutes)\W*$`)
)

// readCurve finds the table's series, and makes a trace of those that are picked.
func (t table) readCurve(format Format) (Trace, error) {
	timeCells, used, err := t.timeColumn(format)
	if err != nil {
		return Trace{}, err
	}
	values, others := t.valueColumns(used, format)
	if len(values) != 1 && format.Column+format.Series == "" && !format.Sum {
		_, err := t.only(values, "the demand", "the column option, or add them with the sum option")
		return Trace{}, err
	}
	times, err := readTimes(timeCells, format)
	if err != nil {
		return Trace{}, err
	}
	labels := slices.DeleteFunc(others, func(i int) bool { return !t.separatesSeries(i, times) })
	var all seriesSet
	for _, column := range values {
		header := t.name(column)
		if len(values) == 1 && format.Column == "" && !demandHeader.MatchString(header) && (lengthHeader.MatchString(header) || mayBeLength.MatchString(header)) {
			return Trace{}, t.header.at(0).invalid("%q may be a job's length or a demand; name the job's start with the start option, or the demand with the column option", header)
		}
		for row, r := range t.rows {
			var name []string
			for _, i := range labels {
				name = append(name, r.at(i).text)
			}
			all.add(append(name, header), times[row], timeCells[row], r.at(column))
		}
	}
	return all.trace(format, t.header.at(0), func(cells []cell) string { return t.decimal(format, cells) })
}

// valueColumns returns the columns that may hold demand, and those of text or IDs.
func (t table) valueColumns(used []int, format Format) (values, text []int) {
	for i := range t.width {
		switch {
		case slices.Contains(used, i), i == 0 && t.header.cells != nil && t.header.cells[0] == "": // Pandas and R number the rows.
		case idHeader.MatchString(t.name(i)) && !strings.EqualFold(t.name(i), format.Column):
			text = append(text, i)
		case t.width == 2, t.holdsNumbers(i):
			values = append(values, i)
		default:
			text = append(text, i)
		}
	}
	named := func(name string) bool { return name != "" && t.named(name, nil) != nil }
	if demand := t.named("", demandHeader); demand != nil && !named(format.Column) && !named(format.Series) {
		return demand, text
	}
	return values, text
}

// holdsNumbers reports whether any row has a number in a column. A word such as NA
// counts as one only if the column has no other words.
func (t table) holdsNumbers(column int) bool {
	missing, words := false, false
	for _, r := range t.rows {
		text := r.at(column).text
		if isQuantity(text) {
			return true
		}
		missing, words = missing || isNumber(text), words || !slices.Contains(absent, strings.ToLower(text))
	}
	return missing && !words
}

// timeColumn returns each row's time, and the columns that it came from: one,
// or a date and a time of day.
func (t table) timeColumn(format Format) (cells []cell, used []int, err error) {
	first := t.rows[slices.IndexFunc(t.rows, record.isData)]
	// A number can pass for a time, and a large demand for a spreadsheet's date.
	var spelled, headed, long, short, clocks []int
	for i, text := range first.cells {
		header := t.header.at(i).text
		switch {
		case clock.FindString(strings.ToUpper(text)) == strings.ToUpper(text) && text != "":
			clocks = append(clocks, i)
		case !isTime(text) || demandHeader.MatchString(header) || header != "" && strings.EqualFold(header, format.Column):
		case !isNumber(text):
			spelled = append(spelled, i)
		case timeHeader.MatchString(header):
			headed = append(headed, i)
		case strings.IndexAny(text+".", ".,") >= 8:
			long = append(long, i)
		default:
			short = append(short, i)
		}
	}
	candidates := t.named(format.Time, plainTimeHeader)
	if format.Time == "" {
		kinds := [][]int{spelled, headed, long, short}
		i := slices.IndexFunc(kinds, func(kind []int) bool { return kind != nil })
		if i < 0 {
			return nil, nil, first.at(0).invalid("none of %s is a time", list(first.cells))
		}
		if t.named("", demandHeader) != nil { // The rows may be periods, with a start and an end.
			candidates = append(candidates, t.named("", startHeader)...)
		}
		candidates = slices.DeleteFunc(candidates, func(c int) bool { return !slices.Contains(kinds[i], c) })
		if len(candidates) != 1 {
			candidates = kinds[i]
		}
	}
	column, err := t.only(candidates, "the time", "the time option, or those of a job log with the start and end options")
	if err != nil {
		return nil, nil, err
	}
	cells, used = t.column(column), slices.Concat(clocks, []int{column})
	if len(clocks) == 0 || strings.Contains(first.at(column).text, ":") || isNumber(first.at(column).text) && len(first.at(column).text) != 8 {
		return cells, used, nil
	}
	if len(clocks) > 1 {
		clocks = t.named("time", nil)
	}
	column, err = t.only(clocks, "the time of day", `the header "time"`)
	for i, r := range t.rows {
		cells[i].text = strings.TrimSpace(cells[i].text + " " + r.at(column).text)
	}
	return cells, used, err
}

// separatesSeries reports whether a column of text names series, rather than
// annotating one with a note or a weekday: its header says so, or its values
// share a time, or they alternate.
func (t table) separatesSeries(column int, times []moment) bool {
	if labelHeader.MatchString(t.header.at(column).text) {
		return true
	}
	cells, order := t.column(column), make([]int, len(times))
	distinct := map[string]bool{}
	for i, c := range cells {
		order[i], distinct[c.text] = i, true
	}
	slices.SortStableFunc(order, func(a, b int) int { return times[a].Compare(times[b].Time) })
	changes := 0
	for i, row := range order[1:] {
		if before := order[i]; cells[row].text != cells[before].text {
			if times[row] == times[before] {
				return true
			}
			changes++
		}
	}
	return !distinct[""] && len(distinct) < len(cells) && 2*changes >= len(cells)
}
