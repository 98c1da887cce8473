package fleetkit

// ScalingActivity reports that a scaler decided something about the resource
// Event.Name, or that a change reached its outcome. It mirrors an entry in the
// scaler's history. A decision that only repeats the last one is not reported.
type ScalingActivity struct {
	// State is the value of a scaling.ActivityState, such as "in-progress",
	// "succeeded" or "not-scaled".
	State string
	// From and To are the desired capacity before and after.
	From, To int
	// Min and Max are the bounds in force.
	Min, Max int
	// Hold is the value of a scaling.Hold, if the decision was not to scale.
	Hold string
	// Policy or Schedule names the cause. Both are empty if it was new bounds.
	Policy, Schedule string
}

func (ScalingActivity) detail() {}

// AlarmChanged reports that an alarm of the resource Event.Name changed state.
type AlarmChanged struct {
	// Alarm is its name.
	Alarm string
	// From and To are values of scaling.AlarmState: "ok", "firing" or "no-data".
	From, To string
}

func (AlarmChanged) detail() {}
