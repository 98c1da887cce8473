package plan

import (
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// Survey is a group's part of the listing that all groups share. It may be
// stale or short, so it only says what to look up.
type Survey struct {
	Instances map[string]*backend.Instance
	// Impaired and Noticed may hold other groups' instances. Each is nil if the
	// provider did not say.
	Impaired, Noticed map[string]bool
}

// Findings are the differences between a survey and the records.
type Findings struct {
	// Suspects need looking up by ID.
	Suspects []string
	// Unknown instances have no record, and are only reported.
	Unknown []string

	strays              []backend.Instance
	impaired, recovered []string
	noticed, withdrawn  []string
}

// Actionable reports whether [Step.Act] has anything to do.
func (f Findings) Actionable() bool {
	return len(f.strays)+len(f.impaired)+len(f.recovered)+len(f.noticed)+len(f.withdrawn) > 0
}

// Compare finds where a survey differs from the records. It changes nothing.
func (s *Step) Compare(v Survey) (f Findings) {
	for id, m := range s.members {
		in, listed := v.Instances[id]
		if s.disagrees(m, in) {
			f.Suspects = append(f.Suspects, id)
		}
		if !m.Present() || m.Leaving() {
			continue
		}
		switch stands := v.Noticed[id]; {
		case v.Noticed == nil || !s.noticeIsNews(m, stands):
		case stands:
			f.noticed = append(f.noticed, id)
		case listed:
			f.withdrawn = append(f.withdrawn, id)
		}
		if v.Impaired[id] && s.failureIsNews(m, m.Impaired, impairedFor) {
			f.impaired = append(f.impaired, id)
		} else if v.Impaired != nil && !v.Impaired[id] && listed && !m.Impaired.IsZero() {
			f.recovered = append(f.recovered, id)
		}
	}
	var foreign []string
	for id, in := range v.Instances {
		if s.members[id] == nil && in.State != backend.Terminated {
			foreign = append(foreign, id)
		}
	}
	for _, ids := range [][]string{f.Suspects, f.noticed, f.withdrawn, f.impaired, f.recovered, foreign} {
		slices.Sort(ids)
	}
	for _, id := range foreign {
		if l, ok := s.Launches.Get(v.Instances[id].Tags[s.Rules.TokenTag]); !ok {
			f.Unknown = append(f.Unknown, id)
		} else if l.Settled {
			f.strays = append(f.strays, *v.Instances[id])
		}
	}
	return f
}

// disagrees reports whether a listing's entry, or nil, disagrees with a member.
func (s *Step) disagrees(m *Member, in *backend.Instance) bool {
	switch {
	case m.State == Detached:
		return false
	case m.State == Lost:
		return in != nil || m.Untagged || m.Retag
	case in == nil || in.State == backend.Terminated:
		return true
	case in.State == backend.Stopped:
		return s.checksHealth(m)
	default:
		return m.prepared() && m.Parked || in.Address != "" && in.Address != m.Address
	}
}

// Act applies the findings that need no look-up.
func (s *Step) Act(f Findings) {
	for _, in := range f.strays {
		if l, ok := s.Launches.Get(in.Tags[s.Rules.TokenTag]); ok && l.Settled {
			s.adopt(&l, []backend.Instance{in})
		}
	}
	each := func(ids []string, change func(*Member)) {
		for _, id := range ids {
			if m := s.Member(id); m != nil && !m.Leaving() {
				s.edit(id, change)
			}
		}
	}
	each(f.noticed, func(m *Member) { m.Noticed, m.Withdrawn = true, time.Time{} })
	each(f.withdrawn, s.noteWithdrawn)
	each(f.impaired, s.noteImpaired)
	each(f.recovered, (*Member).noteNotImpaired)
}
