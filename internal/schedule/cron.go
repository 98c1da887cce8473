package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// parseCron reads the fields inside cron(...), where Sunday is 1.
func parseCron(body string, zone *time.Location) (series, error) {
	terms := strings.Fields(body)
	if len(terms) == 6 {
		terms = append([]string{"0"}, terms...)
	}
	if len(terms) != 7 {
		return nil, fmt.Errorf("cron(...) has %d fields: want minute, hour, day-of-month, month, "+
			"day-of-week and year, optionally after seconds", len(terms))
	}
	var s cron.SpecSchedule
	dayErr := errors.New("exactly one of day-of-month and day-of-week must be ?")
	switch dom, dow := strings.ToUpper(terms[3]), strings.ToUpper(terms[5]); {
	case dom != "?" && dow == "?":
		s.Dow, dayErr = ^uint64(0), parseDayOfMonth(&s, dom)
	case dom == "?" && dow != "?":
		s.Dom, dayErr = ^uint64(0), parseDayOfWeek(&s, dow)
	}
	var yearErr error
	if terms[6] != "*" {
		s.Year = map[int]struct{}{}
		yearErr = year.each(terms[6], func(y int) { s.Year[y] = struct{}{} })
	}
	err := cmp.Or(second.set(&s.Second, terms[0]), minute.set(&s.Minute, terms[1]), hour.set(&s.Hour, terms[2]),
		month.set(&s.Month, terms[4]), dayErr, yearErr)
	return newCalendar(s, zone), err
}

func parseDayOfMonth(s *cron.SpecSchedule, text string) (err error) {
	var c cron.DomConstraint
	switch {
	case !strings.ContainsAny(text, "LW"):
		return dayOfMonth.set(&s.Dom, text)
	case strings.Contains(text, ","):
		return fmt.Errorf("%s %q: L and W cannot be in a list", dayOfMonth.name, text)
	case text == "L":
		c.Type = cron.DomLast
	case text == "LW":
		c.Type = cron.DomLastWeekday
	case strings.HasPrefix(text, "L-"):
		c.Type = cron.DomLastOffset
		c.N, err = daysBeforeLast.value(text[len("L-"):])
	default:
		c.Type = cron.DomNearestWeekday
		c.N, err = dayOfMonth.value(strings.TrimSuffix(text, "W"))
	}
	s.DomConstraints = []cron.DomConstraint{c}
	return err
}

func parseDayOfWeek(s *cron.SpecSchedule, text string) (err error) {
	if text == "L" {
		text = "SAT"
	}
	if !strings.ContainsAny(text, "L#") {
		return dayOfWeek.each(text, func(d int) { s.Dow |= 1 << (d - 1) })
	}
	if strings.Contains(text, ",") {
		return fmt.Errorf("%s %q: L and # cannot be in a list", dayOfWeek.name, text)
	}
	c := cron.DowConstraint{N: -1}
	name, nth, counted := strings.Cut(text, "#")
	if !counted {
		name = strings.TrimSuffix(text, "L")
	} else if c.N, err = weekOfMonth.value(nth); err != nil {
		return err
	}
	d, err := dayOfWeek.value(name)
	c.Weekday = d - 1
	s.DowConstraints = []cron.DowConstraint{c}
	return err
}

// parseCrontab reads a Unix crontab line, where Sunday is 0 or 7.
func parseCrontab(line string, zone *time.Location) (series, error) {
	terms := strings.Fields(line)
	if len(terms) != 5 {
		return nil, fmt.Errorf("%q: want cron(...), rate(...), at(...) or the five fields of a crontab line", line)
	}
	// As in Unix cron, either day field may match unless one begins with a star.
	s := cron.SpecSchedule{Second: 1, DowOrDom: terms[2][0] != '*' && terms[4][0] != '*'}
	err := cmp.Or(minute.set(&s.Minute, terms[0]), hour.set(&s.Hour, terms[1]), dayOfMonth.set(&s.Dom, terms[2]),
		month.set(&s.Month, terms[3]), crontabDayOfWeek.each(terms[4], func(d int) { s.Dow |= 1 << (d % 7) }))
	return newCalendar(s, zone), err
}
