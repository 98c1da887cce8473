package forecast

import "math"

// The time constants of the moving averages, in minutes.
var (
	levelSpans = [...]float64{3, 8, 20, hour, 4 * hour, day}
	errorSpans = [...]float64{4, 20, 2 * hour, 2 * day}
	peakSpans  = [...]float64{10, hour, 6 * hour}
)

// recent summarizes the last minutes and hours.
type recent struct {
	Demand float64
	// Changes are the last steps in demand, newest first.
	Changes [6]float64
	// Levels average demand, and Peaks are maximums that decay toward it.
	Levels [len(levelSpans)]float64
	Peaks  [len(peakSpans)]float64
	// Errors average the size of the one-minute forecast's error.
	Errors [len(errorSpans)]float64
	// By minute of the hour: the usual change, over days and over hours, and
	// how much larger than at other minutes the error is.
	Hourly, HourlyFast, HourlyError [hour]float64
}

// smooth moves an average toward x. Until it has seen span values it is their mean.
func smooth(average *float64, x, span float64, seen int64) {
	*average += (x - *average) / min(span, float64(seen+1))
}

// resume takes up demand after a gap, without counting the jump as a change.
func (r *recent) resume(demand float64, gap int64) {
	r.Demand, r.Changes = demand, [len(r.Changes)]float64{}
	for i, span := range levelSpans {
		r.Levels[i] = demand + (r.Levels[i]-demand)*math.Exp(-float64(gap)/span)
	}
	for i, span := range peakSpans {
		r.Peaks[i] = demand + (r.Peaks[i]-demand)*math.Exp(-float64(gap)/span)
	}
}

// observe takes the demand in a minute, and the size of the forecast's error.
func (r *recent) observe(minute, seen int64, demand, miss float64) {
	change := demand - r.Demand
	r.Demand = demand
	copy(r.Changes[1:], r.Changes[:])
	r.Changes[0] = change
	for i, span := range levelSpans {
		smooth(&r.Levels[i], demand, span, seen)
	}
	for i, span := range peakSpans {
		r.Peaks[i] = max(demand, r.Peaks[i]+(demand-r.Peaks[i])/span)
	}
	for i, span := range errorSpans {
		smooth(&r.Errors[i], miss, span, seen+3)
	}

	// One spike must not pass for an hourly event.
	at, hours, usual := minute%hour, seen/hour+1, r.Errors[2]
	change = clip(change, 4*usual+1)
	smooth(&r.Hourly[at], change, 50, hours)
	r.HourlyFast[at] += (change - r.HourlyFast[at]) / 7
	smooth(&r.HourlyError[at], min(miss/(usual+minSpread), 6)-1, 50, hours)
}

// hourly sums the patterns of the hour over the minutes ahead.
func (r *recent) hourly(minute int64, ahead int) (change, fast, miss float64) {
	for i := range int64(ahead) {
		at := (minute + i + 1) % hour
		change, fast, miss = change+r.Hourly[at], fast+r.HourlyFast[at], miss+r.HourlyError[at]
	}
	return change, fast, miss / float64(ahead)
}

// hourlyRise returns how far the hour's pattern has lifted demand above its
// mean over the last span minutes.
func (r *recent) hourlyRise(minute, span int64) (rise float64) {
	for i := range span {
		rise += r.Hourly[(minute-i)%hour] * float64(span-i) / float64(span)
	}
	return rise
}

func clip(x, limit float64) float64 { return max(-limit, min(limit, x)) }
