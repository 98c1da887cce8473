package fleet

import (
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/state"
)

// poolModel is the part of a model that is about sessions.
type poolModel struct {
	sessions *state.Table[plan.Session]
}

func (g *model) sessionRecords(s *state.Schema) plan.SessionRecords {
	g.sessions = table(g, s, "session", g.index.OnSession)
	return plan.SessionRecords{Sessions: g.sessions, Wants: table(g, s, "want", g.index.OnWant)}
}
