package chart

import (
	"strconv"
	"time"

	"gonum.org/v1/plot"
)

// timeTicks marks round times on an axis of minutes from start.
type timeTicks struct{ start time.Time }

func (t timeTicks) Ticks(_, last float64) []plot.Tick {
	const day = 24 * time.Hour
	span := time.Duration(last) * time.Minute
	step := 180 * day
	for _, shorter := range []time.Duration{
		60 * day, 28 * day, 14 * day, 7 * day, 2 * day, day, 12 * time.Hour, 6 * time.Hour,
		2 * time.Hour, time.Hour, 30 * time.Minute, 10 * time.Minute, time.Minute,
	} {
		if span/shorter <= 16 {
			step = shorter
		}
	}

	var ticks []plot.Tick
	year, month, date := t.start.Date()
	for n := 0; ; n++ {
		at := time.Date(year, month, date, 0, n*int(step/time.Minute), 0, 0, t.start.Location())
		offset := at.Sub(t.start)
		if offset > span {
			return ticks
		}
		layout := "15:04"
		if at.Hour() == 0 && at.Minute() == 0 {
			layout = "Mon 2 Jan"
		}
		if offset >= 0 {
			ticks = append(ticks, plot.Tick{Value: offset.Minutes(), Label: at.Format(layout)})
		}
	}
}

// countTicks marks round whole numbers from zero.
type countTicks struct{}

func (countTicks) Ticks(_, top float64) []plot.Tick {
	step := 1
	for i := 0; top/float64(step) > 6; i++ {
		step = step * []int{4, 5, 4}[i%3] / 2 // 1, 2, 5, 10, 20...
	}
	var ticks []plot.Tick
	for n := 0; float64(n) <= top; n += step {
		ticks = append(ticks, plot.Tick{Value: float64(n), Label: strconv.Itoa(n)})
	}
	return ticks
}
