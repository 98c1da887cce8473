package replay

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// readTimes fills in each row's time. The order of day and month is one for
// the whole file: the given one, or the only one that fits every row.
func readTimes(rows []row, order DateOrder, zone *time.Location) error {
	orders := []DateOrder{DayFirst, MonthFirst}
	if order != "" {
		orders = []DateOrder{order}
	}
	var times []time.Time
	failed := -1
	for _, order := range orders {
		read := readAll(rows, newTimeReader(order, zone))
		if len(read) < len(rows) {
			failed = max(failed, len(read))
			continue
		}
		for i := range times {
			if !times[i].Equal(read[i]) {
				return rows[i].invalid("%q could be %s or %s; set the dates option to day-first or month-first", rows[i].timeText, times[i].Format("2 January"), read[i].Format("2 January"))
			}
		}
		times = read
	}
	if times == nil {
		return rows[failed].invalid("%q is not a time; write it like 2024-01-31T09:00:00Z, with any zone as an offset", rows[failed].timeText)
	}
	for i := range rows {
		rows[i].time = times[i]
	}
	return nil
}

// readAll returns the rows' times, up to the first that it cannot read.
func readAll(rows []row, reader *timeReader) []time.Time {
	times := make([]time.Time, 0, len(rows))
	for _, r := range rows {
		t, ok := reader.read(r.timeText)
		if !ok {
			break
		}
		times = append(times, t)
	}
	return times
}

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
	dates  []string
	zone   *time.Location
	layout string
}

func newTimeReader(order DateOrder, zone *time.Location) *timeReader {
	dates := []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2.1.06", "20060102",
		"2 Jan 2006", "2-Jan-2006", "2-Jan-06", "2/Jan/2006", "2 January 2006", "Jan 2 2006", "January 2 2006",
		"Mon 2 Jan 2006", "Mon Jan 2 2006", "Monday January 2 2006",
	}
	if order == DayFirst {
		dates = append(dates, "2/1/2006", "2-1-2006", "2/1/06")
	} else {
		dates = append(dates, "1/2/2006", "1-2-2006", "1/2/06")
	}
	return &timeReader{dates: dates, zone: zone, layout: time.RFC3339}
}

var (
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM", "3:04:05PM", "3:04PM", "150405"}
	zoneLayouts  = []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " Z07"}

	// dateThenClock finds where a date ends and the time of day begins.
	dateThenClock = regexp.MustCompile(`(\d)[T_](\d)`)
	spelledUTC    = regexp.MustCompile(`( [+-]\d{4}) [A-Z]+$| ?(?:UTC|GMT)([+-][\d:]+)?$`)
)

// tidy reduces the ways of joining a date, a time and a zone to one.
func tidy(text string) string {
	text = strings.Join(strings.Fields(strings.ReplaceAll(strings.ToUpper(text), ", ", " ")), " ")
	text = dateThenClock.ReplaceAllString(text, "$1 $2")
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
	if len(text) < 6 || len(text) > 64 {
		return time.Time{}, false
	}
	text = tidy(text)
	if t, ok := r.parse(r.layout, text); ok {
		return t, true
	}
	for _, date := range r.dates {
		if t, ok := r.parse(date, text); ok {
			return t, true
		}
		for _, clock := range clockLayouts {
			for _, zone := range zoneLayouts {
				if t, ok := r.parse(date+" "+clock+zone, text); ok {
					return t, true
				}
			}
		}
	}
	return time.Time{}, false
}

func (r *timeReader) parse(layout, text string) (time.Time, bool) {
	t, err := time.ParseInLocation(layout, text, r.zone)
	if err != nil || t.Year() < 1970 || t.Year() > 2199 {
		return time.Time{}, false
	}
	r.layout = layout
	return t, true
}

// readNumber reads an epoch time in seconds down to nanoseconds, or a
// spreadsheet's count of days. Their sizes tell them apart, for the years from
// about 1980 to 2100.
func (r *timeReader) readNumber(text string) (time.Time, bool) {
	n, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if err != nil {
		return time.Time{}, false
	}
	if n >= 29_000 && n < 73_000 {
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
