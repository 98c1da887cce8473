package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// Answer takes in what the provider said to a launch.
func (s *Step) Answer(token string, result backend.LaunchResult, err error) {
	l, ok := s.Launches.Get(token)
	if !ok {
		return
	}
	s.adopt(&l, result.Instances)
	switch {
	case l.Settled:
	case err == nil:
		s.settle(l, result.Failures, l.Sends == 1)
	case l.outstanding() == 0:
		s.settle(l, result.Failures, false)
	case kindOf(err) != "" && l.Sends == 1 && len(l.IDs) == 0:
		// Only a refusal of the first send shows that the token has no instances.
		s.settle(l, append(slices.Clone(result.Failures), backend.LaunchFailure{Err: err}), true)
	default:
		if errors.Is(err, backend.ErrThrottled) {
			l.Throttles++
		}
		l.Problem, l.Sender, l.Timer = clip(err.Error()), Sender{}, s.pause(time.Second, time.Minute, l.Sends)
		s.Launches.Put(token, l)
	}
}

// Found settles a launch with the instances that carry its tag.
func (s *Step) Found(token string, instances []backend.Instance) {
	if l := s.open[token]; l != nil {
		l := *l
		s.adopt(&l, instances)
		err := fmt.Errorf("gave up on a launch whose outcome is unknown: %s", cmp.Or(l.Problem, "no answer was stored"))
		s.settle(l, []backend.LaunchFailure{{Err: err}}, false)
	}
}

// settle closes a launch. Unless it is certain that no request with its token
// is still on its way, the record stays to catch what that might create.
func (s *Step) settle(l Launch, reported []backend.LaunchFailure, certain bool) {
	req := l.Request
	if certain {
		s.Launches.Delete(req.Token)
	} else {
		s.Launches.Put(req.Token, Launch{
			Request: backend.LaunchRequest{Token: req.Token, Market: req.Market},
			Zone:    l.Zone, Created: l.Created, Settled: true, Timer: s.after(retention),
		})
	}
	failures := failuresOf(&l, reported)
	event := fleetkit.LaunchFinished{
		Token: l.Call, Zone: l.Zone, Market: string(req.Market), Requested: req.Capacity, Launched: l.Got, Instances: len(l.IDs),
	}
	message := fmt.Sprintf("launched %d of %d", l.Got, req.Capacity)
	if l.outstanding() > 0 {
		event.Err = failures[0].Err()
		message += ": " + failures[0].Message
		s.noteShortfall(&l, failures)
	} else {
		for _, id := range l.IDs {
			if m := s.members[id]; m != nil {
				s.noteSupplied(s.offeringOf(m))
			}
		}
	}
	s.Emit(message, event)
	if l.Call != "" {
		s.advanceCall(&l, failures)
	}
}

// noteShortfall records a launch that fell short, and backs off what failed.
func (s *Step) noteShortfall(l *Launch, failures []Failure) {
	s.finish(l.activity(), Failed, failures[0].Message)
	if s.Head.Deletion != "" || slices.ContainsFunc(failures, func(f Failure) bool { return f.Kind == throttled }) {
		return // Throttling says nothing of capacity, and all groups wait it out together.
	}
	names := func(t backend.TypeChoice) func(Failure) bool {
		return func(f Failure) bool { return f.Type == "" || t.Type == "" || f.Type == t.Type }
	}
	blamed := slices.ContainsFunc(l.Request.Types, func(t backend.TypeChoice) bool { return slices.ContainsFunc(failures, names(t)) })
	for _, t := range l.Request.Types {
		if i := slices.IndexFunc(failures, names(t)); i >= 0 || !blamed {
			s.noteRefusal(Offering{l.Zone, l.Request.Market, t.Type}, failures[max(i, 0)], l.QuotaLevel+runningUse*len(l.IDs), l.Got > 0)
		}
	}
	if !l.Trial && !l.Created.Before(s.Head.Refresh.Started) && slices.ContainsFunc(failures, func(f Failure) bool { return f.Kind == permanent }) {
		s.countRefreshError()
	}
}

// adopt makes members of a launch's new instances. Those that come after it is
// settled or full are strays, and are terminated. The caller stores l.
func (s *Step) adopt(l *Launch, instances []backend.Instance) {
	known := make(map[string]bool, len(l.IDs))
	for _, id := range l.IDs {
		known[id] = true
	}
	l.IDs = slices.Clone(l.IDs)
	var adopted []Member
	for _, in := range instances {
		if in.ID == "" || known[in.ID] || s.members[in.ID] != nil {
			continue
		}
		m := s.newMember(l, in)
		if l.Settled || l.outstanding() == 0 {
			if in.State != backend.Terminated {
				s.terminate(m, "it turned up after its launch was settled")
			}
			continue
		}
		l.IDs, l.Got = append(l.IDs, m.ID), l.Got+m.Weight
		m.Weight = s.Rules.weigh(m.Type, m.Weight)
		s.boot(&m, l.Cause)
		m.Trial = l.Trial
		if c := s.openCalls[l.Call]; c != nil {
			m.Protected, m.Pinned = c.Protect, c.Pinned
		}
		s.save(m)
		adopted = append(adopted, m)
		if s.Head.Deletion != "" {
			s.removeForDeletion(m)
		}
	}
	if l.Call != "" && len(adopted) > 0 {
		s.credit(l.Call, adopted)
	}
}

func (s *Step) newMember(l *Launch, in backend.Instance) Member {
	req := l.Request
	m := s.memberFrom(in, l.Zone, l.RefreshGeneration)
	m.Subnet, m.Market, m.Call, m.Warm = cmp.Or(in.Subnet, req.Subnet), req.Market, l.Call, l.Warm
	s.Rules.assignZone(&m)
	if len(req.Types) > 0 {
		t := req.Types[max(slices.IndexFunc(req.Types, func(t backend.TypeChoice) bool { return t.Type == in.Type }), 0)]
		m.Type, m.Weight = cmp.Or(in.Type, t.Type), t.Weight
		m.Template = TemplateRef{t.Template.ID, t.Template.Version, templateDigest(t.Template)}
	}
	return m
}
