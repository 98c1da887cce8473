package admin

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/fleet"
)

var (
	reasonField  = field{Name: "reason", Label: "Reason", Type: "text", Required: true}
	processField = field{Name: "process", Label: "Process", Required: true, Choices: []string{
		string(fleet.ProcessLaunch), string(fleet.ProcessTerminate), string(fleet.ProcessRebalance), string(fleet.ProcessHealthCheck),
		string(fleet.ProcessReplaceUnhealthy), string(fleet.ProcessRefresh), string(fleet.ProcessPolicies), string(fleet.ProcessSchedules),
	}}
)

func onGroup(do func(*request, *fleet.Group) error) func(*request) error {
	return func(r *request) error {
		g, err := r.findGroup()
		if err != nil {
			return err
		}
		return do(r, g)
	}
}

func onPool(do func(*request, *fleet.Pool) error) func(*request) error {
	return onGroup(func(r *request, g *fleet.Group) error {
		p, err := r.Groups.Pool(r.ctx, g.Name())
		if err != nil {
			return err
		}
		return do(r, p)
	})
}

func (r *request) instance() string       { return r.Params.Get("instance") }
func (r *request) process() fleet.Process { return fleet.Process(r.Params.Get("process")) }

var groupActions = map[string]action{
	"set-capacity": {
		Title:  "Set the capacity",
		Effect: "Sets the desired capacity of $name. Idle instances beyond it are terminated; busy and protected ones stay. A scaler may change it again at its next decision: to prevent that, override the bounds.",
		Fields: []field{{Name: "desired", Label: "Desired capacity", Type: "number", Required: true}},
		do: onGroup(func(r *request, g *fleet.Group) error {
			desired, err := r.number("desired", 0)
			if err != nil {
				return err
			}
			return g.SetDesired(r.ctx, desired)
		}),
	},
	"override-bounds": {
		Title:  "Override the bounds",
		Effect: "Replaces the minimum and maximum of $name, and those of its scaler. Restarts do not undo it. Idle instances beyond the maximum are terminated.",
		Fields: []field{
			{Name: "min", Label: "Minimum", Type: "number", Required: true}, {Name: "max", Label: "Maximum", Type: "number", Required: true},
			{Name: "for", Label: "For how long, such as 2h (empty: until it is ended)", Type: "text"}, reasonField,
		},
		do: onGroup(overrideBounds),
	},
	"clear-override": {
		Title: "End the override", Effect: "Returns $name to the bounds of its spec, and moves the capacity within them.",
		do: onGroup(func(r *request, g *fleet.Group) error { return g.ClearOverride(r.ctx) }),
	},
	"suspend": {
		Title: "Suspend a process", Effect: "Switches one part of the background work of $name off, until it is resumed.", Fields: []field{processField},
		do: onGroup(func(r *request, g *fleet.Group) error { return g.Suspend(r.ctx, r.process()) }),
	},
	"resume": {
		Title: "Resume a process", Effect: "Switches $process on again in $name, which then does whatever it had put off.",
		do: onGroup(func(r *request, g *fleet.Group) error { return g.Resume(r.ctx, r.process()) }),
	},
	"retry-launches": {
		Title: "Try launching now", Effect: "Forgets the failed launches of $name, so that it launches what it lacks at once.",
		do: onGroup(func(r *request, g *fleet.Group) error { return g.RetryLaunches(r.ctx) }),
	},
	"drain-zone": {
		Title: "Drain a zone", Effect: "Stops $name launching in zone $zone, and moves its idle instances to other zones. Restarts do not undo it.", Fields: []field{reasonField},
		do: onGroup(func(r *request, g *fleet.Group) error {
			return g.DrainZone(r.ctx, r.Params.Get("zone"), r.Params.Get("reason"))
		}),
	},
	"undrain-zone": {
		Title: "Use a zone again", Effect: "Lets $name launch in zone $zone again, and rebalance into it.",
		do: onGroup(func(r *request, g *fleet.Group) error { return g.UndrainZone(r.ctx, r.Params.Get("zone")) }),
	},
	"cordon": {
		Title: "Cordon an instance", Effect: "Keeps new sessions off $instance in $name. Scale-in may remove it once it is idle: to keep it, put it in standby.",
		do: onPool(func(r *request, p *fleet.Pool) error { return p.Cordon(r.ctx, r.instance()) }),
	},
	"uncordon": {
		Title: "Uncordon an instance", Effect: "Lets $instance in $name take sessions again.",
		do: onPool(func(r *request, p *fleet.Pool) error { return p.Uncordon(r.ctx, r.instance()) }),
	},
	"standby": {
		Title: "Put in standby", Effect: "Takes $instance out of service in $name and replaces its capacity. It keeps running, and costing, until it is returned or terminated.", Fields: []field{reasonField},
		do: onGroup(func(r *request, g *fleet.Group) error {
			return g.EnterStandby(r.ctx, r.Params.Get("reason"), r.instance())
		}),
	},
	"exit-standby": {
		Title: "Return to service", Effect: "Returns $instance to service in $name, which then removes any instance that is too many.",
		do: onGroup(func(r *request, g *fleet.Group) error { return g.ExitStandby(r.ctx, r.instance()) }),
	},
	"terminate": {
		Title: "Terminate an instance", Effect: "Destroys $instance in $name, even if it is protected. This cannot be undone.", Destructive: true,
		Fields: []field{
			{Name: "shrink", Label: "Lower the capacity instead of replacing it", Type: "checkbox"},
			{Name: "force", Label: "Even if it has sessions, which are then lost", Type: "checkbox"},
		},
		do: onGroup(func(r *request, g *fleet.Group) error {
			return g.Terminate(r.ctx, r.instance(), fleet.TerminateOptions{Shrink: r.checked("shrink"), Force: r.checked("force")})
		}),
	},
	"end-session": {
		Title: "End a session", Destructive: true,
		Effect: "Releases session $session (generation $generation) in $name. Its holder is not told, and its instance may be given to another or terminated.",
		Fields: []field{{Name: "discard", Label: "Replace its instance rather than reuse it", Type: "checkbox"}},
		do:     onPool(endSession),
	},
	"withdraw-wait": {
		Title: "Withdraw a wait", Effect: "Takes session $session out of the line of $name. Its caller gets an error.", Destructive: true,
		do: onPool(func(r *request, p *fleet.Pool) error { return p.WithdrawWait(r.ctx, r.Params.Get("session")) }),
	},
	"start-refresh": {
		Title: "Start a refresh", Effect: "Replaces the instances of $name from its present spec, a few at a time. It waits for busy ones, and stops at the first failure.",
		Fields: []field{{Name: "skip-matching", Label: "Keep those that match the spec already", Type: "checkbox"}},
		do: onGroup(func(r *request, g *fleet.Group) error {
			return g.StartRefresh(r.ctx, fleet.Refresh{SkipMatching: r.checked("skip-matching")})
		}),
	},
	"resume-refresh": {
		Title: "Pass the checkpoint", Effect: "Lets the refresh of $name go on from the checkpoint at which it is waiting.",
		do: onGroup(func(r *request, g *fleet.Group) error { return g.ResumeRefresh(r.ctx) }),
	},
	"cancel-refresh": {
		Title: "Cancel the refresh", Effect: "Stops the refresh of $name. Instances that were replaced stay as they are.",
		do: onGroup(func(r *request, g *fleet.Group) error { return g.CancelRefresh(r.ctx) }),
	},
}

func overrideBounds(r *request, g *fleet.Group) error {
	least, minErr := r.number("min", 0)
	most, maxErr := r.number("max", 0)
	length, forErr := r.duration("for", 0)
	if err := cmp.Or(minErr, maxErr, forErr); err != nil {
		return err
	}
	o := fleet.Override{Min: least, Max: most, ZeroMax: true, Reason: r.Params.Get("reason")}
	if length > 0 {
		o.Until = r.Now.Add(length)
	}
	return g.OverrideBounds(r.ctx, o)
}

func endSession(r *request, p *fleet.Pool) error {
	generation, err := strconv.ParseInt(r.Params.Get("generation"), 10, 64)
	if err != nil {
		return fleetkit.Invalid("generation", "%q is not a whole number", r.Params.Get("generation"))
	}
	// Releasing a session that does not exist would succeed, and do nothing.
	session, err := p.Session(r.ctx, r.Params.Get("session"))
	if err != nil {
		return err
	}
	if session.Generation != generation {
		return fmt.Errorf("%w: session %q is at generation %d", fleetkit.ErrConflict, session.ID, session.Generation)
	}
	if r.checked("discard") {
		return p.Discard(r.ctx, session)
	}
	return p.Release(r.ctx, session)
}
