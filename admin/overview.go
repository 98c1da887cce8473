package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
)

const pageSize = 100

// overview leads with what needs attention, and then lists everything.
type overview struct {
	Attention    fleetkit.Page[alert]
	Alerts       int // on all pages
	Groups       fleetkit.Page[fleet.Summary]
	Associations fleetkit.Page[association.Summary]
	Scalers      fleetkit.Page[scaling.Summary]
}

// alert is something that needs attention.
type alert struct {
	// Kind is "group", "association" or "scaler", which are also the pages' names.
	Kind, Name, State, Message string
	Since, NextAttempt         time.Time `json:",omitzero"`
}

func (r *request) overview() (overview, error) {
	var (
		groups       []fleet.Summary
		associations []association.Summary
		scalers      []scaling.Summary
		reads        errgroup.Group
	)
	reads.Go(func() (err error) { groups, err = r.groupSummaries(); return err })
	reads.Go(func() (err error) { associations, err = r.associationSummaries(); return err })
	reads.Go(func() (err error) { scalers, err = r.scalerSummaries(); return err })
	if err := reads.Wait(); err != nil {
		return overview{}, err
	}
	alerts := []alert{}
	for _, g := range groups {
		alerts = append(alerts, groupAlerts(g)...)
	}
	alerts = append(alerts, r.waitAlerts(groups)...)
	alerts = append(alerts, r.unknownAlerts()...)
	for _, a := range associations {
		alerts = append(alerts, associationAlerts(a)...)
	}
	for _, s := range scalers {
		alerts = append(alerts, scalerAlerts(s)...)
	}
	// The worst come first.
	slices.SortStableFunc(alerts, func(a, b alert) int { return strings.Compare(markOf(a.State).Tone, markOf(b.State).Tone) })
	o := overview{
		Alerts: len(alerts), Groups: pageOf(groups, "", groupName),
		Associations: pageOf(associations, "", associationName), Scalers: pageOf(scalers, "", scalerName),
	}
	from, err := r.number("cursor", 0)
	o.Attention.Items = alerts[min(from, len(alerts)):min(from+pageSize, len(alerts))]
	if from+pageSize < len(alerts) {
		o.Attention.Next = fleetkit.Cursor(fmt.Sprint(from + pageSize))
	}
	return o, err
}

func problemAlerts(kind, name string, problems []fleetkit.Problem) (alerts []alert) {
	for _, p := range problems {
		alerts = append(alerts, alert{Kind: kind, Name: name, State: "stalled", Message: p.Message, Since: p.Since})
	}
	return alerts
}

func groupAlerts(g fleet.Summary) []alert {
	alerts := problemAlerts("group", g.Name, g.Problems)
	if g.LaunchFailure != "" {
		i := slices.IndexFunc(alerts, func(a alert) bool { return strings.Contains(a.Message, g.LaunchFailure) })
		if i < 0 {
			i, alerts = len(alerts), append(alerts, alert{Kind: "group", Name: g.Name, State: "impeded", Message: "launches are failing: " + g.LaunchFailure})
		}
		alerts[i].NextAttempt = g.NextAttempt
	}
	if state := markOf(g.Refresh); state.Tone == "bad" || state.Tone == "warn" {
		alerts = append(alerts, alert{Kind: "group", Name: g.Name, State: state.Text, Message: "the latest refresh did not succeed"})
	}
	return alerts
}

// maxStatusReads keeps the overview fast when thousands of groups are changing.
const maxStatusReads = 500

// waitAlerts lists the groups that are held up though nothing has failed: by a
// budget, a suspension or a checkpoint. Only a group's status tells which.
func (r *request) waitAlerts(groups []fleet.Summary) (alerts []alert) {
	reads := 0
	for _, g := range groups {
		short := g.Ready+g.Pending < g.Desired && g.LaunchFailure == "" && len(g.Problems) == 0
		if !short && g.Refresh != fleet.RefreshRunning || reads == maxStatusReads {
			continue
		}
		reads++
		var status fleet.Status
		if group, err := r.Groups.Group(r.ctx, g.Name); err == nil {
			status, _ = group.Status(r.ctx) // The next summary shows a lasting failure.
		}
		if short && status.Obstacle != "" {
			alerts = append(alerts, alert{Kind: "group", Name: g.Name, State: "impeded", Message: status.Obstacle})
		}
		if refresh := status.Refresh; refresh != nil && refresh.Paused && refresh.Resumes.IsZero() {
			alerts = append(alerts, alert{Kind: "group", Name: g.Name, State: "paused", Message: "its refresh is waiting at a checkpoint"})
		}
	}
	return alerts
}

// unknownAlerts lists the machines that no group has a record of. Checking that
// they still exist can take the provider, whose failure must not hide the page.
func (r *request) unknownAlerts() (alerts []alert) {
	if r.Groups == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.ctx, time.Second)
	defer cancel()
	byGroup, err := r.Groups.UnknownInstances(ctx)
	if err != nil {
		alerts = append(alerts, alert{Kind: "groups", Name: "provider", State: "unknown", Message: "could not check the machines that are not in the store: " + err.Error()})
	}
	for _, name := range slices.Sorted(maps.Keys(byGroup)) {
		ids := byGroup[name]
		message := fmt.Sprintf("%d machines carry its name but are not in the store, and are left running: %s", len(ids), strings.Join(ids[:min(len(ids), 20)], ", "))
		alerts = append(alerts, alert{Kind: "group", Name: name, State: "unknown", Message: message})
	}
	return alerts
}

func associationAlerts(a association.Summary) []alert {
	alerts := problemAlerts("association", a.Name, a.Problems)
	add := func(state, format string, args ...any) {
		alerts = append(alerts, alert{Kind: "association", Name: a.Name, State: state, Message: fmt.Sprintf(format, args...)})
	}
	switch e, progress := a.Latest, a.Nodes.Progress(); {
	case progress.Failed > 0:
		add("failed", "%d of %d nodes failed", progress.Failed, progress.Total)
	case e == nil:
	case e.State == association.ExecutionFailed && a.State == association.Failed:
		add("failed", "execution %d failed: %s", e.ID, e.Reason)
	case e.State == association.ExecutionNoTargets && a.State == association.Pending:
		add("no-targets", "its target matches no node")
	case a.Nodes.Unreachable > 0:
		add("unreachable", "%d of %d nodes are unreachable", a.Nodes.Unreachable, progress.Total)
	}
	if e := a.Latest; e != nil && e.AwaitingApproval {
		add("paused", "it is waiting for approval to go on from %s", e.Wave)
	} else if e != nil && e.Paused && !e.State.Final() {
		add("paused", "execution %d is paused", e.ID)
	}
	if a.Held != "" {
		add("held", "nodes that join or return do not run: %s", a.Held)
	}
	if a.Stuck > 0 {
		add("unknown", "a command may still be running on %d nodes", a.Stuck)
	}
	return alerts
}

func scalerAlerts(s scaling.Summary) []alert {
	alerts := problemAlerts("scaler", s.Resource, s.Problems)
	for _, p := range s.Missed {
		message := fmt.Sprintf("policy %s served %.4g%%, against a goal of %.4g%%", p.Name, p.Goal.Achieved, p.Goal.Target)
		alerts = append(alerts, alert{Kind: "scaler", Name: s.Resource, State: "missed", Message: message})
	}
	return alerts
}
