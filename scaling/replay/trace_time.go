package replay

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/araddon/dateparse"
)

var (
	// clock finds the time of day and the zone, which dateparse misreads in
	// several spellings, and so is not given. The date command puts the year last.
	clock = regexp.MustCompile(`(?:^|[ T_:@,]+)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([AP]M)? ?(Z|UTC|GMT)? ?(?:([+-]\d\d?):?(\d\d)?(?: [A-Z]+)?)?(?: \(.*\))?( \d{4})?$`)
	// compact is a date and time without punctuation.
	compact = regexp.MustCompile(`^((?:19[7-9]|20\d)\d[01]\d[0-3]\d)[T _]?([0-2]\d)(\d\d)(\d\d)?(Z|[+-]\d+)?$`)
	// yearLast is a date in which either the day or the month may come first.
	yearLast = regexp.MustCompile(`^(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d)$`)
	weekday  = regexp.MustCompile(`^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? `)
)

// moment is a time as read. local says that it named no zone.
type moment struct {
	time.Time
	local bool
}

func (m moment) hasTimeOfDay() bool { return !m.local || m.Format(time.TimeOnly) != "00:00:00" }

// timeReader reads times, and remembers each date because the next row has it too.
type timeReader struct {
	order DateOrder
	zone  *time.Location
	dates map[string]time.Time
}

func isTime(text string) bool {
	_, dayFirst := readTime(text, timeReader{DayFirst, time.UTC, map[string]time.Time{}})
	_, monthFirst := readTime(text, timeReader{MonthFirst, time.UTC, map[string]time.Time{}})
	return dayFirst || monthFirst
}

// readTimes reads cells in the given order of day and month, or else the only one that fits.
func readTimes(cells []cell, format Format) ([]moment, error) {
	// A date and an hour have the size of an epoch time, so only a whole column shows them.
	if !slices.ContainsFunc(cells, func(c cell) bool { return len(c.text) != 10 || !compact.MatchString(c.text+"00") }) {
		for i := range cells {
			cells[i].text += "00"
		}
	}
	var readers []timeReader
	for _, order := range slices.Compact([]DateOrder{cmp.Or(format.Dates, DayFirst), cmp.Or(format.Dates, MonthFirst)}) {
		readers = append(readers, timeReader{order, format.TimeZone, map[string]time.Time{}})
	}
	return readOneWay(cells, readers, readTime, "%q is not a time; write it like 2024-01-31T09:00:00Z, with any zone as an offset",
		func(c cell, a, b moment) error {
			return c.invalid("%q could be %s or %s; set the dates option to day-first or month-first", c.text, a.Format("2 January"), b.Format("2 January"))
		})
}

func readTime(text string, r timeReader) (moment, bool) {
	t, err := time.Parse(time.RFC3339, text)
	m := moment{Time: t}
	if err != nil && hasDigit(text) && len(text) <= 100 {
		m = r.read(strings.Join(strings.Fields(strings.ToUpper(text)), " "))
	}
	m.Time = m.In(r.zone)
	return m, m.Year() >= firstYear && m.Year() <= lastYear
}

// read returns the zero value for what is no time.
func (r timeReader) read(text string) moment {
	if m := compact.FindStringSubmatch(text); m != nil {
		text = m[1] + " " + m[2] + ":" + m[3] + ":" + cmp.Or(m[4], "00") + m[5]
	} else if n, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64); err == nil && (n < 1e7 || n >= 1e8) {
		return r.fromNumber(n)
	}
	m := clock.FindStringSubmatch(text)
	if m == nil {
		m = make([]string, 1+clock.NumSubexp())
	}
	date := r.date(strings.TrimSuffix(text, m[0]) + m[8])
	whole := func(i int) int { n, _ := strconv.Atoi(m[i]); return n }
	hour, zone, local := whole(1), r.zone, m[5]+m[6] == ""
	seconds, _ := time.ParseDuration(strings.Replace(m[3], ",", ".", 1) + "s") // It is zero if there are none.
	if date.IsZero() || hour > 23 || whole(2) > 59 || seconds >= 61*time.Second || m[4] != "" && hour > 12 {
		return moment{}
	}
	if m[4] != "" {
		hour = hour%12 + 12*strings.Count(m[4], "P")
	}
	if !local {
		zone = time.FixedZone("", 3600*whole(6)+60*whole(7)*(1-2*strings.Count(m[6], "-")))
	}
	return moment{time.Date(date.Year(), date.Month(), date.Day(), hour, whole(2), 0, 0, zone).Add(seconds), local}
}

func (r timeReader) date(text string) time.Time {
	date, known := r.dates[text]
	if known {
		return date
	}
	plain := weekday.ReplaceAllString(text, "")
	if m := yearLast.FindStringSubmatch(plain); m != nil {
		plain = m[1] + "/" + m[3] + "/" + m[4]
		if r.order == DayFirst || m[2] == "." {
			plain = m[3] + "/" + m[1] + "/" + m[4]
		}
	}
	plain = strings.ReplaceAll(plain, ".", "/")
	if layout, err := dateparse.ParseFormat(plain); err == nil && strings.Contains(strings.Replace(layout, "2006", "", 1), "2") && !strings.Contains(plain, ":") {
		date, _ = dateparse.ParseAny(plain) // An error leaves it zero.
	}
	r.dates[text] = date
	return date
}

// fromNumber reads an epoch time in seconds down to nanoseconds, or a spreadsheet's
// count of days. Their sizes tell them apart, for the years from about 1980 to 2100.
func (r timeReader) fromNumber(n float64) moment {
	if n >= 29_000 && n < 73_000 {
		days, fraction := math.Modf(n)
		return moment{time.Date(1899, 12, 30+int(days), 0, 0, int(math.Round(fraction*day.Seconds())), 0, r.zone), true}
	}
	for perSecond := 1.0; perSecond <= 1e9; perSecond *= 1000 {
		if seconds := n / perSecond; seconds >= 3e8 && seconds < 4.1e9 {
			return moment{Time: time.UnixMilli(int64(math.Round(seconds * 1000)))}
		}
	}
	return moment{}
}

// following settles a local time that comes twice, as the clocks go back: it is
// the one that comes next after the row before.
func (m moment) following(previous time.Time, newestFirst bool) time.Time {
	_, before := m.Add(-time.Hour).Zone()
	_, after := m.Add(time.Hour).Zone()
	if !m.local || before <= after {
		return m.Time
	}
	back := time.Duration(before-after) * time.Second
	twins := slices.DeleteFunc([]time.Time{m.Add(-back), m.Time, m.Add(back)}, func(t time.Time) bool {
		return t.Format(time.DateTime) != m.Format(time.DateTime)
	})
	early, late := twins[0], twins[len(twins)-1]
	if newestFirst && !late.Before(previous) || !newestFirst && early.After(previous) {
		return early
	}
	return late
}
