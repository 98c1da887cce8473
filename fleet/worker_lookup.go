package fleet

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/idle"
)

// The shortest pauses between polls of the members that are about to change.
// While the provider announces changes, polls only catch what it misses.
const (
	soonestPoll        = 250 * time.Millisecond
	soonestWatchedPoll = 5 * time.Second
)

// lookupState is what a worker knows about which members to look up, and when.
type lookupState struct {
	survey *survey
	// listed means that the last survey showed some of the group's instances.
	listed bool
	// suspects differ from the last survey.
	suspects []string
	// A member is looked up as soon as it changes, and then in polls that slow
	// down as the last change gets older.
	changed, polled time.Time
	zones           map[string]*zoneLookups
	// answered is when the last look-up that succeeded was sent, in any zone.
	answered time.Time
}

// zoneLookups holds the look-ups of one zone, which go one at a time.
type zoneLookups struct {
	request *lookupRequest // the latest
	next    []string       // IDs that wait for it to be answered and stored
	urgent  bool
	// failingSince is when the first request was made since one succeeded.
	failingSince time.Time
}

// readSurvey compares the group with the manager's listing, if that is new.
func (w *worker) readSurvey(ctx context.Context) (findings plan.Findings, err error) {
	latest := w.m.surveyor.latest.Load()
	if latest == w.lookups.survey {
		return findings, nil
	}
	w.lookups.survey = latest
	view := plan.Survey{Instances: latest.groups[groupTag(w.Name)], Impaired: latest.impaired, Noticed: latest.noticed}
	if err = w.Peek(ctx, func(g *model) error {
		if g.index.Rules != nil {
			findings = g.step(w.m.runner.Now(), nil).Compare(view)
		}
		return nil
	}); err != nil {
		return findings, err
	}
	w.lookups.listed, w.lookups.suspects = len(view.Instances) > 0, findings.Suspects
	w.m.surveyor.reportUnknown(w.Name, findings.Unknown, latest.at)
	return findings, nil
}

// lookUp asks the provider about the members that need it, and returns when to
// do so again.
func (w *worker) lookUp(ctx context.Context, g *model) time.Time {
	v, now := &w.lookups, w.m.runner.Now()
	changed := g.needLookup.take()
	if changed.all || len(changed.ids) > 0 {
		v.changed = now
	}
	v.add(g, slices.Collect(maps.Keys(changed.ids)), true)
	v.add(g, slices.Collect(maps.Keys(w.m.watch.take(w.Name))), true)
	v.add(g, v.suspects, true)
	v.suspects = nil

	soonest := soonestPoll
	if w.m.watch.active.Load() {
		soonest = soonestWatchedPoll
	}
	pause := min(max(v.polled.Sub(v.changed)/8, soonest), w.m.config.PollInterval)
	if changed.all || now.Sub(v.polled).Abs() >= pause {
		v.add(g, g.index.Watched(), changed.all)
		v.polled = now
	}
	for _, zone := range slices.Sorted(maps.Keys(v.zones)) {
		w.lookUpZone(ctx, scope{g.index.Head.Provider, zone}, v.zones[zone])
	}
	if !g.index.Watching() {
		return time.Time{}
	}
	return v.polled.Add(pause)
}

func (v *lookupState) add(g *model, ids []string, urgent bool) {
	for zone, ids := range g.index.ByZone(ids) {
		if v.zones[zone] == nil {
			v.zones[zone] = new(zoneLookups)
		}
		z := v.zones[zone]
		z.next, z.urgent = sortedSet(append(z.next, ids...)), z.urgent || urgent
	}
}

func (w *worker) lookUpZone(ctx context.Context, in scope, z *zoneLookups) {
	task, ids, urgent := "look-up/"+in.zone, z.next, z.urgent
	if w.Running(task) {
		extended := len(ids) > 0 && w.m.lookups.extend(z.request, ids, urgent)
		if extended {
			z.next, z.urgent = nil, false
		}
		return
	}
	if z.request != nil && !z.request.failed() {
		if z.request.answered() {
			w.lookups.answered = z.request.at
		}
		z.request = nil // It holds the whole answer.
	}
	if len(ids) == 0 {
		return
	}
	r := &lookupRequest{lookupKey: lookupKey{scope: in}, group: w.Name, ids: ids, urgent: urgent}
	if z.request != nil {
		r.only, r.urgent = w.Name, false
	}
	z.request, z.next, z.urgent = r, nil, false
	w.m.lookups.submit(r)
	blank, rearms := !w.lookups.listed, w.rearms
	if r.only == "" {
		z.failingSince = w.m.runner.Now()
	}
	othersAnswer := r.only != "" && w.lookups.answered.After(z.failingSince) && w.m.runner.Now().Sub(w.lookups.answered) < 2*fallbackInterval
	w.Go(ctx, task, func(ctx context.Context) {
		if idle.Wait(ctx, nil, r.done, time.Time{}) != nil {
			return
		}
		failedAt := w.m.runner.Now()
		w.report(ctx, inZone("look up instances", in.zone), r.err, func(*model) bool {
			return w.m.runner.Now().Sub(failedAt).Abs() < plan.CallTimeout+2*max(w.m.config.PollInterval, fallbackInterval)
		})
		if r.err != nil {
			if othersAnswer && r.failed() {
				w.commit(ctx, func(s *plan.Step) { s.NoteUnanswered(r.ids, r.at, r.err) })
			}
			return
		}
		lookup := plan.Lookup{At: r.at, IDs: r.ids, Blank: blank, Found: map[string]backend.Instance{}}
		for _, id := range r.ids {
			if instance, ok := r.found[id]; ok {
				lookup.Found[id] = instance
			}
		}
		var onTrial bool
		w.commit(ctx, func(s *plan.Step) {
			if w.rearms == rearms { // After an outage or a clock jump, its age is unknown.
				s.Observe(lookup)
				s.NoteLate(lookup)
			}
			onTrial = s.OnTrial()
		})
		if onTrial {
			w.replan.Store(true) // A late member is removed only just after a look-up.
		}
	})
}

func (r *lookupRequest) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (r *lookupRequest) answered() bool { return r.ended() && r.err == nil }

// failed reports whether the request met an error that its own IDs may have caused.
func (r *lookupRequest) failed() bool {
	return r.ended() && r.err != nil && !errors.Is(r.err, backend.ErrThrottled)
}
