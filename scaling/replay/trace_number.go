package replay

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// number is the value of a cell, which may say that it has none.
type number struct {
	value   float64
	present bool
}

var (
	absent  = []string{"", "-", "nan", "inf", "+inf", "infinity", "na", "n/a", "#n/a", "null", "none", "undefined"}
	grouped = regexp.MustCompile(`^[1-9]\d{0,2}([.,'’ \x{a0}\x{202f}])\d{3}`)
)

// readNumbers reads cells with the given decimal mark, or else the only one that fits.
func readNumbers(cells []cell, mark, what string) ([]number, error) {
	marks := []string{".", ","}
	if mark != "" {
		marks = []string{mark}
	}
	return readOneWay(cells, marks, readNumber, what+" %q is not a number, or is not written like those before it",
		func(c cell, a, b number) error {
			return c.invalid(`%q could be %v or %v; set the decimal option to "." or ","`, c.text, a.value, b.value)
		})
}

// readNumber reads a number whose thousands may be grouped by any other mark. 45% is 45.
func readNumber(text, mark string) (number, bool) {
	if !hasDigit(text) {
		return number{}, slices.Contains(absent, strings.ToLower(text))
	}
	whole, fraction, hasFraction := strings.Cut(strings.TrimSpace(strings.TrimSuffix(text, "%")), mark)
	if m := grouped.FindStringSubmatch(whole); m != nil {
		groups := strings.Split(whole, m[1])
		if slices.ContainsFunc(groups[1:], func(g string) bool { return len(g) != 3 }) {
			return number{}, false
		}
		whole = strings.Join(groups, "")
	}
	if strings.ContainsAny(whole, ".,_xX") {
		return number{}, false
	}
	if hasFraction {
		whole += "." + fraction
	}
	value, err := strconv.ParseFloat(whole, 64)
	return number{value, true}, err == nil && !math.IsInf(value, 0)
}

// isQuantity accepts a number with a unit too, so that its column is not taken for text.
func isQuantity(text string) bool {
	amount, _, _ := strings.Cut(text, " ")
	return hasDigit(amount) && strings.Count(text, " ") == 1 && isNumber(amount) || hasDigit(text) && isNumber(text)
}

// isNumber also accepts a word for a missing number, such as NaN.
func isNumber(text string) bool {
	_, point := readNumber(text, ".")
	_, comma := readNumber(text, ",")
	return len(text) > 0 && text != "-" && (point || comma)
}

func hasDigit(s string) bool { return strings.ContainsFunc(s, unicode.IsDigit) }
