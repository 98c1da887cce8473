package replay

import (
	"slices"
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
		reader := newTimeReader(order, zone)
		read := readAll(rows, reader)
		if len(read) < len(rows) {
			failed = max(failed, len(read))
			continue
		}
		for i := range times {
			if !times[i].Equal(read[i]) {
				return rows[i].invalid("%q could be %s or %s; set the dates option to day-first or month-first", rows[i].timeText, times[i].Format("2 January"), read[i].Format("2 January"))
			}
		}
		if times = read; !reader.ordered {
			break
		}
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
	if !slices.ContainsFunc(rows, func(r row) bool { return !isCompactHour(r.timeText) }) {
		reader.layout = compactHour
	}
	first, _ := reader.read(rows[0].timeText)
	last, _ := reader.read(rows[len(rows)-1].timeText)
	times := make([]time.Time, 0, len(rows))
	for i, r := range rows {
		t, ok := reader.read(r.timeText)
		if !ok {
			break
		}
		if reader.local && i > 0 {
			t = following(times[i-1], t, first.After(last))
		}
		times = append(times, t)
	}
	return times
}

// compactHour has the size of an epoch time, so only a whole file can show it.
const compactHour = "2006010215"

func isCompactHour(text string) bool {
	t, err := time.Parse(compactHour, text)
	return err == nil && len(text) == len(compactHour) && t.Year() >= 1970 && t.Year() < 2100
}

// following settles a local time that comes twice, as the clocks go back: it is
// the one that comes next after the row before.
func following(previous, t time.Time, newestFirst bool) time.Time {
	_, before := t.Add(-time.Hour).Zone()
	_, after := t.Add(time.Hour).Zone()
	if before <= after {
		return t
	}
	back := time.Duration(before-after) * time.Second
	twins := slices.DeleteFunc([]time.Time{t.Add(-back), t, t.Add(back)}, func(u time.Time) bool {
		return u.Format(time.DateTime) != t.Format(time.DateTime)
	})
	early, late := twins[0], twins[len(twins)-1]
	if newestFirst && !late.Before(previous) || !newestFirst && early.After(previous) {
		return early
	}
	return late
}
