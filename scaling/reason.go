package scaling

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// Reason explains the last decision to an operator, as in
// "utilization 82% ≥ 75% for 5 min: 40 → 50". The text is built only here, so
// call it before [Engine.Applied] or the next decision.
func (e *Engine) Reason() string {
	o, v := &e.obs, &e.verdict
	switch {
	case v.hold == HoldNotDue:
		return "no decision is due"
	case v.enforced:
		cause := "the bounds are"
		if v.schedule != "" {
			cause = fmt.Sprintf("schedule %q set the bounds to", v.schedule)
		}
		return fmt.Sprintf("%s %d..%d: %d → %d%s", cause, e.progress.Min, e.progress.Max, o.Desired, v.to, e.ownBoundsText())
	case v.policy == nil && len(e.policies) == 0:
		return fmt.Sprintf("there are no policies: stays at %d", o.Desired)
	case v.policy == nil:
		return fmt.Sprintf("no policy asks for a change (%s): stays at %d", e.explain(e.policies[0]), o.Desired)
	case v.hold == "":
		return fmt.Sprintf("%s: %d → %d%s", e.explain(v.policy), o.Desired, v.to, e.limitText())
	}
	return fmt.Sprintf("%s: stays at %d%s", e.explain(v.policy), o.Desired, e.holdText())
}

func (e *Engine) explain(p *runningPolicy) string { return p.decider.Explain(e.observe(p)) }

// limitText says why a change is not the one that was asked for.
func (e *Engine) limitText() string {
	o, v := &e.obs, &e.verdict
	switch {
	case v.to == v.asked:
		return ""
	case v.to == o.Max && v.asked > v.to:
		return fmt.Sprintf(", the maximum, where %d was wanted%s", v.asked, e.ownBoundsText())
	case v.to == o.Min || v.other == nil:
		return fmt.Sprintf(", the minimum, where %d was wanted%s", v.asked, e.ownBoundsText())
	}
	return fmt.Sprintf(", which policy %q needs, where %d was wanted", v.other.info.Name, v.asked)
}

// ownBoundsText says so if the resource's bounds are what set the outcome.
func (e *Engine) ownBoundsText() string {
	o, to := &e.obs, e.verdict.to
	if to <= o.Min && o.Min != e.progress.Min || to >= o.Max && o.Max != e.progress.Max {
		return fmt.Sprintf(" (the resource's own bounds narrow %d..%d to %d..%d)", e.progress.Min, e.progress.Max, o.Min, o.Max)
	}
	return ""
}

func (e *Engine) holdText() string {
	o, v := &e.obs, &e.verdict
	direction := "scale-out"
	if v.asked < o.Desired {
		direction = "scale-in"
	}
	switch v.hold {
	case HoldAtMax:
		return fmt.Sprintf("; the maximum is %d%s", o.Max, e.ownBoundsText())
	case HoldAtMin:
		return fmt.Sprintf("; the minimum is %d%s", o.Min, e.ownBoundsText())
	case HoldAtDesired:
		if o.Ready < o.Desired {
			return fmt.Sprintf("; %d are still to come", o.Desired-o.Ready)
		}
		return "; that calls for no change"
	case HoldWouldFlap:
		if v.other != nil {
			return fmt.Sprintf("; policy %q still needs the capacity (%s)", v.other.info.Name, e.explain(v.other))
		}
		return "; any less would pass the target"
	case HoldCooldown:
		return "; " + direction + " waits for " + e.waitText()
	case HoldSuspended:
		return "; " + direction + " is suspended"
	case HoldUnscalable:
		return "; the resource has suspended scaling policies"
	case HoldNoData:
		if v.other != nil {
			return fmt.Sprintf("; scale-in waits for policy %q (%s)", v.other.info.Name, e.explain(v.other))
		}
	}
	return ""
}

func (e *Engine) waitText() string {
	o, c := &e.obs, e.verdict.policy.cooldown
	if e.verdict.asked < o.Desired {
		c = &e.progress.In
	}
	if c.Waiting || o.now >= c.Until {
		return fmt.Sprintf("the change to %d to finish", e.progress.Flight.To)
	}
	return "its cooldown until " + c.Until.time().In(o.Time.Location()).Format("15:04 MST")
}

// valueText writes a metric's value to at most two decimals, or three
// significant digits if it is small.
func valueText(m backend.Metric, value float64) string {
	text := strconv.FormatFloat(value, 'g', 3, 64)
	if value >= 1 || value <= -1 {
		text = strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(value, 'f', 2, 64), "0"), ".")
	}
	if ownMetricOf(m) == ownUtilization {
		text += "%"
	}
	return text
}

func spanText(d time.Duration) string {
	switch {
	case d%time.Hour == 0:
		return fmt.Sprintf("%d h", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%d min", d/time.Minute)
	}
	return fmt.Sprintf("%d s", d/time.Second)
}
