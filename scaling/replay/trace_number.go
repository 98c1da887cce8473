package replay

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// readValues fills in each row's value. The decimal mark is one for the whole
// file: the given one, or the only one that fits every row.
func readValues(t table, mark string) error {
	marks := []string{".", ","}
	if mark != "" {
		marks = []string{mark}
	}
	var values []float64
	failed := -1
	for _, mark := range marks {
		read := make([]float64, 0, len(t.rows))
		for _, r := range t.rows {
			value, ok := readNumber(r.valueText, mark)
			if !ok {
				break
			}
			read = append(read, value)
		}
		if len(read) < len(t.rows) {
			failed = max(failed, len(read))
			continue
		}
		if values == nil {
			values = read
			continue
		}
		for i, r := range t.rows {
			// Where commas separate cells, a point is a decimal point.
			if differ := math.Abs(values[i]-read[i]) > 0; differ && (t.separator != ',' || strings.Contains(r.valueText, ",")) {
				return r.invalid("%q could be %v or %v; set the decimal option to \".\" or \",\"", r.valueText, values[i], read[i])
			}
		}
	}
	if values == nil {
		return t.rows[failed].invalid("demand %q is not a number, or is not written like those before it", t.rows[failed].valueText)
	}
	for i, value := range values {
		if value < 0 || value > maxSessions {
			return t.rows[i].invalid("demand %q is not from 0 to %d", t.rows[i].valueText, maxSessions)
		}
		t.rows[i].value = value
	}
	return nil
}

func isNumber(text string) bool {
	_, point := readNumber(text, ".")
	_, comma := readNumber(text, ",")
	return hasDigit(text) && (point || comma)
}

var (
	absent  = []string{"", "-", "nan", "inf", "+inf", "infinity", "na", "n/a", "#n/a", "null", "none", "undefined"}
	grouped = regexp.MustCompile(`^[1-9]\d{0,2}([.,'’ \x{a0}\x{202f}])\d{3}`)
)

// readNumber reads a number with the given decimal mark, whose thousands may be
// grouped by any other. A cell that says there is no value gives NaN.
func readNumber(text, mark string) (float64, bool) {
	if !hasDigit(text) {
		return math.NaN(), slices.Contains(absent, strings.ToLower(text))
	}
	whole, fraction, hasFraction := strings.Cut(text, mark)
	if m := grouped.FindStringSubmatch(whole); m != nil {
		groups := strings.Split(whole, m[1])
		if slices.ContainsFunc(groups[1:], func(g string) bool { return len(g) != 3 }) {
			return 0, false
		}
		whole = strings.Join(groups, "")
	}
	if strings.ContainsAny(whole, ".,_xX") {
		return 0, false
	}
	if hasFraction {
		whole += "." + fraction
	}
	value, err := strconv.ParseFloat(whole, 64)
	return value, err == nil
}
