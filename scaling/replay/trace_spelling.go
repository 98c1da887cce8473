package replay

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

func isTime(text string) bool {
	if !hasDigit(text) {
		return false
	}
	_, dayFirst := newTimeReader(DayFirst, time.UTC).read(text)
	if dayFirst {
		return true
	}
	_, monthFirst := newTimeReader(MonthFirst, time.UTC).read(text)
	return monthFirst
}

// timeReader reads times, trying first the layout that worked last.
type timeReader struct {
	order  DateOrder
	dates  []string
	zone   *time.Location
	layout string
	// local says that the last time read named no zone.
	local bool
	// ordered says that some time read depended on the order.
	ordered bool
}

// orderedDates are the spellings that either order could claim.
var orderedDates = map[DateOrder][]string{
	DayFirst:   {"2/1/2006", "2-1-2006", "2/1/06"},
	MonthFirst: {"1/2/2006", "1-2-2006", "1/2/06"},
}

func newTimeReader(order DateOrder, zone *time.Location) *timeReader {
	dates := []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2.1.06", "20060102", "200601021504", "20060102150405",
		"2 Jan 2006", "2-Jan-2006", "2-Jan-06", "2/Jan/2006", "2 January 2006", "Jan 2 2006", "January 2 2006",
		"Mon 2 Jan 2006", "Mon Jan 2 2006", "Monday January 2 2006",
	}
	return &timeReader{order: order, dates: append(dates, orderedDates[order]...), zone: zone, layout: time.RFC3339}
}

var (
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM", "3:04:05PM", "3:04PM", "150405"}
	zoneLayouts  = []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " Z07"}

	// dateThenClock finds where a date ends and the time of day begins.
	dateThenClock = regexp.MustCompile(`(\d)(?:[T_]| @ )(\d)|(/\d{4}):(\d)`)
	// clockThenYear is the order in which the date command prints.
	clockThenYear = regexp.MustCompile(` (\d+:\S+(?: [AP]M)?(?: UTC| GMT)?) (\d{4})$`)
	// spelledUTC finds UTC by name, or a zone's name beside its offset.
	spelledUTC = regexp.MustCompile(`( [+-]\d{4}) [A-Z]+$| ?(?:UTC|GMT)([+-][\d:]+)?(?: \(.*\))?$`)
)

// tidy reduces the ways of joining a date, a time and a zone to one.
func tidy(text string) string {
	text = strings.Join(strings.Fields(strings.ReplaceAll(strings.ToUpper(text), ", ", " ")), " ")
	text = dateThenClock.ReplaceAllString(text, "$1$3 $2$4")
	text = clockThenYear.ReplaceAllString(text, " $2 $1")
	if m := spelledUTC.FindStringSubmatch(text); m != nil {
		offset := m[1] + m[2]
		if offset == "" {
			offset = "Z"
		}
		text = strings.TrimSuffix(text, m[0]) + offset
	}
	return text
}

func (r *timeReader) read(text string) (time.Time, bool) {
	if t, ok := r.parse(r.layout, text); ok {
		return t, true
	}
	if t, ok := r.readNumber(text); ok {
		return t, true
	}
	if len(text) < 6 || len(text) > 100 {
		return time.Time{}, false
	}
	text = tidy(text)
	if t, ok := r.parse(r.layout, text); ok {
		return t, true
	}
	for _, date := range r.dates {
		if t, ok := r.parseOn(date, text); ok {
			r.ordered = r.ordered || slices.Contains(orderedDates[r.order], date)
			return t, true
		}
	}
	return time.Time{}, false
}

// parseOn reads a date in the given layout, with any time of day and zone.
func (r *timeReader) parseOn(date, text string) (time.Time, bool) {
	t, err := time.Parse(date, text)
	if bad, ok := errors.AsType[*time.ParseError](err); ok && bad.LayoutElem != "" {
		return t, false // the date itself does not fit
	}
	for _, clock := range clockLayouts {
		for _, zone := range zoneLayouts {
			if t, ok := r.parse(date+" "+clock+zone, text); ok {
				return t, true
			}
		}
	}
	return r.parse(date, text)
}

func (r *timeReader) parse(layout, text string) (time.Time, bool) {
	t, err := time.ParseInLocation(layout, text, r.zone)
	if err != nil || t.Year() < 1970 || t.Year() > 2199 {
		return time.Time{}, false
	}
	r.layout, r.local = layout, !strings.Contains(layout, "Z07")
	return t, true
}

// readNumber reads an epoch time in seconds down to nanoseconds, or a
// spreadsheet's count of days. Their sizes tell them apart, for the years from
// about 1980 to 2100.
func (r *timeReader) readNumber(text string) (time.Time, bool) {
	n := plainNumber(text)
	if r.local = isSerial(n); r.local {
		days, fraction := math.Modf(n)
		return time.Date(1899, 12, 30+int(days), 0, 0, int(math.Round(fraction*day.Seconds())), 0, r.zone), true
	}
	for perSecond := 1.0; perSecond <= 1e9; perSecond *= 1000 {
		if seconds := n / perSecond; seconds >= 3e8 && seconds < 4.1e9 {
			return time.UnixMilli(int64(math.Round(seconds * 1000))), true
		}
	}
	return time.Time{}, false
}

func isSerial(n float64) bool { return n >= 29_000 && n < 73_000 }

// plainNumber reads a number with either decimal mark, or gives zero.
func plainNumber(text string) float64 {
	n, _ := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	return n
}
