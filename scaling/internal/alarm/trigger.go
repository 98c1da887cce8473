package alarm

import "github.com/fleetkit/fleetkit/scaling/internal/series"

// Trigger ties a policy to one state of an alarm.
type Trigger struct {
	Alarm *Alarm
	State State
}

// Active reports whether the alarm is in the state. An alarm that only kept its
// state for lack of datapoints is not active.
func (t Trigger) Active() bool {
	a := t.Alarm
	return a.state == t.State && (a.points.Count > 0 || a.state == NoData || a.Missing == MissingBreaching)
}

// LacksData reports whether the alarm might be in the state without knowing it.
func (t Trigger) LacksData() bool { return t.Alarm.lacksData() }

// Confirmed reports whether a full window of recent datapoints supports the state.
func (t Trigger) Confirmed() bool { return t.Alarm.confirmed() }

// High reports whether the state stands for values above the threshold.
func (t Trigger) High() bool {
	a := t.Alarm
	return (a.Comparison == Above || a.Comparison == AtOrAbove) == (a.state != OK)
}

// Value combines the datapoints. Without any it returns the threshold.
func (t Trigger) Value(stat series.Statistic) float64 {
	if t.Alarm.points.Count == 0 {
		return t.Alarm.Threshold
	}
	return t.Alarm.points.Value(stat)
}

// ExplainDoubt says why the state is not confirmed.
func (t Trigger) ExplainDoubt() string {
	switch a := t.Alarm; {
	case a.recent():
		return a.Explain() + ", which is short of a full window"
	case a.points.Count > 0:
		return "no recent data for " + a.Metric.Name
	default:
		return a.Explain()
	}
}
