package schedule_test

import (
	"cmp"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/internal/schedule"
)

type expression struct {
	Expr, Zone, Invalid string
	From                time.Time
	// Next holds three firings, or all that are left.
	Next []time.Time
}

func expressions(t testing.TB) (all []expression) {
	t.Helper()
	data, err := os.ReadFile("testdata/expressions.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &all))
	return all
}

func instant(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return t
}

// firings lists up to three firings, and checks that Latest finds each again.
func firings(t *testing.T, s *schedule.Schedule, from time.Time) (all []string) {
	t.Helper()
	for next, ok := s.Next(from); ok && len(all) < 3; next, ok = s.Next(next) {
		require.True(t, next.After(from))
		latest, _ := s.Latest(next)
		require.Equal(t, next, latest)
		if len(all) > 0 {
			latest, _ = s.Latest(next.Add(-time.Nanosecond))
			require.Equal(t, from, latest)
		}
		all, from = append(all, next.Format(time.RFC3339Nano)), next
	}
	return all
}

func TestExpressionsFireWhenExpected(t *testing.T) {
	for _, e := range expressions(t) {
		t.Run(e.Expr, func(t *testing.T) {
			s, err := schedule.Parse(e.Expr, schedule.Options{Zone: e.Zone, Anchor: e.From})
			if e.Invalid != "" {
				require.ErrorIs(t, err, fleetkit.ErrInvalidSchedule, e.Invalid)
				return
			}
			require.NoError(t, err)
			var want []string
			for _, next := range e.Next {
				want = append(want, next.Format(time.RFC3339))
			}
			assert.Equal(t, want, firings(t, s, e.From))
		})
	}
}

func TestEdgesOfTheCalendar(t *testing.T) {
	start := instant("2026-01-05T10:20:00.5Z")
	for _, c := range []struct {
		name, expr, from, want string
		options                schedule.Options
	}{
		{name: "a day that never comes", expr: "cron(0 0 30 FEB ? *)"},
		{name: "a rare day", expr: "cron(0 0 ? FEB SUN#5 *)",
			want: "2032-02-29T00:00:00Z 2060-02-29T00:00:00Z 2088-02-29T00:00:00Z"},
		{name: "the last year", expr: "at(2199-12-31T23:59:59)", options: schedule.Options{Zone: "Europe/Berlin"},
			want: "2199-12-31T23:59:59+01:00"},
		{name: "at in a gap", expr: "at(2026-03-08T02:30:00)", options: schedule.Options{Zone: "America/New_York"},
			want: "2026-03-08T03:00:00-04:00"},
		{name: "at in a repeated hour", expr: "at(2026-10-25T02:30:00)", options: schedule.Options{Zone: "Europe/Berlin"},
			want: "2026-10-25T02:30:00+02:00"},
		{name: "the last match is repeated", expr: "cron(30 * 4 APR ? 2026)", from: "2026-04-05T02:00:00Z",
			options: schedule.Options{Zone: "America/Santiago"}, want: "2026-04-04T23:30:00-03:00 2026-04-04T23:30:00-04:00"},
		{name: "crontab takes either day", expr: "0 0 3 * 7",
			want: "2026-01-03T00:00:00Z 2026-01-04T00:00:00Z 2026-01-11T00:00:00Z"},
		{name: "crontab takes both days after a star", expr: "0 0 */2 * sun",
			want: "2026-01-11T00:00:00Z 2026-01-25T00:00:00Z 2026-02-01T00:00:00Z"},
		{name: "crontab weekdays wrap", expr: "0 0 * * 6-1",
			want: "2026-01-03T00:00:00Z 2026-01-04T00:00:00Z 2026-01-05T00:00:00Z"},
		{name: "bounds are inclusive", expr: "0 0 * * *", want: "2026-02-01T00:00:00Z 2026-02-02T00:00:00Z",
			options: schedule.Options{Start: instant("2026-02-01T00:00:00Z"), End: instant("2026-02-02T00:00:00Z")}},
		{name: "a rate counts from its start", expr: "rate(1 hour)", options: schedule.Options{Start: start},
			want: "2026-01-05T10:20:00.5Z 2026-01-05T11:20:00.5Z 2026-01-05T12:20:00.5Z"},
		{name: "a firing at the start", expr: "0 0 * * *", options: schedule.Options{Start: start, FireAtStart: true},
			want: "2026-01-05T10:20:00.5Z 2026-01-06T00:00:00Z 2026-01-07T00:00:00Z"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, err := schedule.Parse(c.expr, c.options)
			require.NoError(t, err)
			from := instant(cmp.Or(c.from, "2026-01-01T00:00:00Z"))
			assert.Equal(t, c.want, strings.Join(firings(t, s, from), " "))
		})
	}
}

func TestLatestSkipsWhatWasMissed(t *testing.T) {
	o := schedule.Options{Start: instant("2001-01-01T00:00:00Z"), End: instant("2050-01-01T00:00:00Z")}
	s, err := schedule.Parse("cron(* * * * * ? *)", o)
	require.NoError(t, err)
	assert.Equal(t, schedule.Cron, s.Kind())
	latest, _ := s.Latest(instant("2040-05-06T07:08:09.5Z"))
	assert.Equal(t, instant("2040-05-06T07:08:09Z"), latest)
	latest, _ = s.Latest(instant("2100-01-01T00:00:00Z"))
	assert.Equal(t, o.End, latest)
	_, ok := s.Latest(o.Start.Add(-time.Second))
	assert.False(t, ok)
}

func TestErrorsNameWhatIsWrong(t *testing.T) {
	for expr, want := range map[string]string{
		"cron(60 0 0 * * ? *)":            `second "60"`,
		"cron(*/0 0 * * ? *)":             `minute step "0"`,
		"cron(0 noon * * ? *)":            `hour "noon"`,
		"cron(0 0 L,1 * ? *)":             "day-of-month",
		"cron(0 0 1 JUNE ? *)":            `month "JUNE": want 1-12 or JAN-DEC`,
		"cron(0 0 ? * 0 *)":               `day-of-week "0": want 1-7 or SUN-SAT`,
		"cron(0 0 1 1 ? 2030-2020)":       "year",
		"0 0 ? * MON":                     `day-of-month "?"`,
		"rate(99999999999 days)":          "want 1 to 36500 days",
		"at(2026-02-30T00:00:00)":         "yyyy-mm-dd",
		"at(2026-02-01T00:00:00Z)":        "no zone",
		"every(1 day)":                    "unknown form",
		"":                                "five fields",
		strings.Repeat("1,", 1<<20) + "1": "longer than",
	} {
		_, err := schedule.Parse(expr, schedule.Options{})
		assert.ErrorContains(t, err, want)
	}
	for _, zone := range []string{"Mars/Olympus", "Local"} {
		_, err := schedule.Parse("rate(1 day)", schedule.Options{Zone: zone})
		assert.ErrorContains(t, err, "TimeZone: invalid schedule: unknown time zone")
	}
	_, err := schedule.Parse("rate(1 day)", schedule.Options{Start: time.Unix(2, 0), End: time.Unix(1, 0)})
	assert.ErrorContains(t, err, "EndTime: invalid schedule: the end is before the start")
}

func TestADailyTimeFiresOnceADayThroughClockChanges(t *testing.T) {
	for _, zone := range []string{"America/New_York", "America/Santiago", "America/Havana", "Australia/Lord_Howe"} {
		for _, expr := range []string{"0 0 * * *", "30 1 * * *", "15 2 * * *", "30 23 * * *"} {
			s, err := schedule.Parse(expr, schedule.Options{Zone: zone})
			require.NoError(t, err)
			next := time.Date(2040, 1, 1, 0, 0, -1, 0, s.Location())
			for day := 1; day <= 366; day++ {
				next, _ = s.Next(next)
				require.Equal(t, day, next.YearDay(), "%s in %s: %s", expr, zone, next)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, e := range expressions(f) {
		f.Add(e.Expr, uint32(e.From.Unix()))
	}
	f.Fuzz(func(t *testing.T, expr string, from uint32) {
		s, err := schedule.Parse(expr, schedule.Options{Zone: "America/Santiago"})
		if err != nil {
			require.ErrorIs(t, err, fleetkit.ErrInvalidSchedule)
			return
		}
		firings(t, s, time.Unix(int64(from), 0))
	})
}
