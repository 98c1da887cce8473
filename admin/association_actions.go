package admin

import (
	"strings"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/ratecontrol"
)

// onAssociation passes do the execution that the request names, if it names one.
func onAssociation(do func(*request, association.ExecutionID) error) func(*request) error {
	return func(r *request) error {
		if r.Associations == nil {
			return absent("associations")
		}
		id, err := r.number("execution", 0)
		if err != nil {
			return err
		}
		return do(r, int64(id))
	}
}

var associationActions = map[string]action{
	"start-rollout": {
		Title: "Start a rollout", Effect: "Runs the present version of $name on all of its targets, whatever its schedule: now, or after the execution that is running.", Destructive: true,
		do: onAssociation(func(r *request, _ int64) error {
			_, err := r.Associations.Start(r.ctx, r.name())
			return err
		}),
	},
	"retry-rollout": {
		Title: "Retry", Effect: "Runs the present version of $name again on the nodes that have not succeeded, with a new error budget.",
		Fields: []field{{Name: "nodes", Label: "Or on these nodes, even if they succeeded, outside the waves (separated by commas)", Type: "text"}},
		do: onAssociation(func(r *request, _ int64) error {
			var nodes []string
			if list := r.Params.Get("nodes"); list != "" {
				for node := range strings.SplitSeq(list, ",") {
					nodes = append(nodes, strings.TrimSpace(node))
				}
			}
			_, err := r.Associations.Retry(r.ctx, r.name(), nodes...)
			return err
		}),
	},
	"retry-node": {
		Title: "Run it again", Effect: "Runs the present version of $name on $node alone, even if it has succeeded there, and outside the waves.",
		do: onAssociation(func(r *request, _ int64) error {
			_, err := r.Associations.Retry(r.ctx, r.name(), r.Params.Get("node"))
			return err
		}),
	},
	"pause-rollout": {
		Title: "Pause the rollout", Effect: "Starts no more nodes in execution $execution of $name. Those that are running finish all their steps.",
		do: onAssociation(func(r *request, id int64) error { return r.Associations.Pause(r.ctx, r.name(), id) }),
	},
	"resume-rollout": {
		Title: "Resume the rollout", Effect: "Lets execution $execution of $name start nodes again.",
		do: onAssociation(func(r *request, id int64) error { return r.Associations.Resume(r.ctx, r.name(), id) }),
	},
	"approve-wave": {
		Title: "Approve the wave", Effect: "Lets execution $execution of $name go on from $wave.",
		do: onAssociation(func(r *request, id int64) error {
			return r.Associations.Approve(r.ctx, r.name(), id, r.Params.Get("wave"))
		}),
	},
	"set-concurrency": {
		Title: "Change the concurrency", Effect: "Changes how many nodes execution $execution of $name runs at once. The spec stays as it is.",
		Fields: []field{{Name: "limit", Label: "A count, or a percentage such as 10%", Type: "text", Required: true}},
		do: onAssociation(func(r *request, id int64) error {
			limit, err := ratecontrol.ParseLimit(r.Params.Get("limit"))
			if err != nil {
				return &fleetkit.FieldError{Field: "limit", Err: err}
			}
			return r.Associations.SetConcurrency(r.ctx, r.name(), id, limit)
		}),
	},
	"cancel-rollout": {
		Title: "Cancel the rollout", Destructive: true,
		Effect: "Stops the running commands of execution $execution of $name, and starts no more nodes, nor any that join or return, until a retry or a new rollout. Steps that always run still do. Nothing is undone.",
		do:     onAssociation(func(r *request, id int64) error { return r.Associations.Cancel(r.ctx, r.name(), id) }),
	},
	"clear-node": {
		Title: "Clear a stuck node", Effect: "Declares that no command of $name is still running on $node, so that it can be sent another.", Destructive: true,
		do: onAssociation(func(r *request, _ int64) error { return r.Associations.Clear(r.ctx, r.name(), r.Params.Get("node")) }),
	},
}
