package schedule

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day       = 24 * time.Hour
	maxPeriod = 36500 * day
)

var (
	ratePattern = regexp.MustCompile(`^(\d+)\s*(minute|hour|day)s?$`)
	rateUnits   = map[string]time.Duration{"minute": time.Minute, "hour": time.Hour, "day": day}
)

// rate fires at first, and every period after it.
type rate struct {
	first  time.Time
	period time.Duration
}

func parseRate(body string, o Options) (series, error) {
	match := ratePattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(body)))
	if match == nil {
		return nil, fmt.Errorf("rate %q: want a whole number and a unit of minutes, hours or days", body)
	}
	unit := rateUnits[match[2]]
	n, err := strconv.Atoi(match[1])
	if most := int(maxPeriod / unit); err != nil || n < 1 || n > most {
		return nil, fmt.Errorf("rate %q: want 1 to %d %ss", body, most, match[2])
	}
	r := rate{first: o.Start, period: time.Duration(n) * unit}
	if r.first.IsZero() {
		r.first = o.Anchor.Add(r.period)
	}
	return r, nil
}

func (r rate) next(t time.Time) (time.Time, bool) {
	// In seconds, because a Duration spans only 292 years.
	period := int64(r.period / time.Second)
	periods := max(0, (t.Unix()-r.first.Unix())/period)
	next := time.Unix(r.first.Unix()+periods*period, int64(r.first.Nanosecond()))
	if !next.After(t) {
		next = next.Add(r.period)
	}
	return next, true
}
