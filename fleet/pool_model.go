package fleet

import (
	"time"

	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/state"
)

var sampleRetention = state.Retention{Age: 24 * time.Hour}

// poolModel is the part of a model that is about sessions and demand.
type poolModel struct {
	sessions *state.Table[plan.Session]
	ended    *state.Log[plan.EndedSession]
	samples  *state.Log[plan.Sample]
}

func (g *model) sessionRecords(s *state.Schema) plan.SessionRecords {
	g.sessions = table(g, s, "session", g.index.OnSession)
	g.ended = state.NewLog[plan.EndedSession](s, "ended", g.manager.config.Retention.sessions())
	g.samples = state.NewLog[plan.Sample](s, "sample", sampleRetention)
	return plan.SessionRecords{
		Sessions: g.sessions, Ended: g.ended,
		Wants: table(g, s, "want", func(id string, was, now *plan.Want) {
			g.index.OnWant(id, was, now)
			s.Wake(id)
		}),
		Callers:      table(g, s, "caller", g.index.OnCaller),
		Expectations: table(g, s, "expectation", g.index.OnExpectation),
		Sizings:      table(g, s, "sizing", g.index.OnSizing),
	}
}
