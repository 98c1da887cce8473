package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/internal/state"
)

// Pool is a handle to a group whose instances serve sessions. Taking a slot and
// choosing an instance to remove change the same stored state, so an instance
// with a session is never removed by choice.
type Pool struct {
	*Group
}

// Session is a claim on one slot of an instance. It survives a restart.
type Session struct {
	ID string
	// Generation is greater than that of any earlier session in the pool. With
	// ID, it is all that Release, Discard and Renew read.
	Generation int64
	Instance   string
	Address    string
	// Slot numbers the session on its instance, from zero. No two share one.
	Slot    int
	Started time.Time
	// Expires is the earliest that it can expire, or zero for never. A restart
	// or an outage grants it another TTL, at most three times between renewals.
	Expires time.Time
}

// AcquireOptions modifies [Pool.AcquireWith].
type AcquireOptions struct {
	// Instance, if set, is the only one that will do. It excludes Wait.
	Instance string
	// Assigned records work that somebody else has already put on Instance, as
	// when a CI service picks the runner. The instance need only be running: it
	// may be full, cordoned or due for replacement, and a removal by choice that
	// hooks are still holding is called off. After that the call fails with
	// [fleetkit.ErrConflict], and once the instance is gone with [fleetkit.ErrNotFound].
	Assigned bool
	// Wait waits for a slot until ctx ends or [Pool.WithdrawWait] is called. A wait
	// that has begun outlasts an outage of the store. A free slot is kept for the
	// next waiter for 3 seconds. If that does not come, its process is taken to have
	// crashed, and all of that process's waiters are dropped; live ones ask again
	// and keep their places.
	Wait bool
	// Priority orders those waiting: higher goes first, and equal ones in the
	// order that they came. It never takes a slot from a session.
	Priority int
	// Labels are the host's own, for listings and history: at most 16, with keys
	// and values of up to 255 bytes.
	Labels map[string]string
	// TTL, if set, ends the session unless it is renewed that often. It guards
	// against a holder that crashes, and is at least a second.
	TTL time.Duration
}

const maxLabels = 16

func (o AcquireOptions) validate() error {
	if len(o.Labels) > maxLabels {
		return fleetkit.Invalid("Labels", "%w: has %d entries, but may have %d", fleetkit.ErrLimit, len(o.Labels), maxLabels)
	}
	for key, value := range o.Labels {
		if err := cmp.Or(check.Name("Labels", key), check.Text("Labels["+key+"]", value, 255)); err != nil {
			return err
		}
	}
	return cmp.Or(
		check.That(!o.Wait || o.Instance == "", "Wait", "cannot be used with Instance"),
		check.That(!o.Assigned || o.Instance != "", "Assigned", "needs an Instance"),
		check.That(o.TTL == 0 || o.TTL >= time.Second, "TTL", "must be zero or at least 1s"),
	)
}

// Acquire gives a session a slot on the fullest instance that has room, or
// returns the slot that it already has. After any failure but the one below the
// session may exist: repeat the call to find out.
//
// With no slot free it fails with [backend.ErrNoCapacity], and the session counts
// as demand for a minute. If the same ID asks again within 15 minutes, it then
// counts for twice that pause, so a client that seldom retries is still served.
func (p *Pool) Acquire(ctx context.Context, id string) (Session, error) {
	return p.AcquireWith(ctx, id, AcquireOptions{})
}

// AcquireWith is [Pool.Acquire] with options, which have no effect on a session
// that exists. If ctx ends during a wait, the error wraps both its error and
// [backend.ErrNoCapacity].
func (p *Pool) AcquireWith(ctx context.Context, id string, options AcquireOptions) (Session, error) {
	if err := cmp.Or(check.Name("ID", id), options.validate()); err != nil {
		return Session{}, err
	}
	ask := plan.Ask{
		Claim:    plan.Claim{ID: id, Priority: options.Priority, Labels: maps.Clone(options.Labels)},
		Instance: options.Instance, Assigned: options.Assigned, Wait: options.Wait, TTL: options.TTL,
	}
	session, want, err := p.try(ctx, ask)
	switch {
	case err != nil || session.Generation != 0:
		return session, err
	case options.Wait:
		ask.Ticket, ask.Asked = want.Ticket, want.Asked
		return p.waitInLine(ctx, ask)
	default:
		return Session{}, p.refusal(ctx)
	}
}

// refusal says that there is no slot, and what is keeping the pool from growing.
func (p *Pool) refusal(ctx context.Context) error {
	var why strings.Builder
	// The refusal stands whether or not it can be explained.
	_ = p.m.runner.Peek(context.WithoutCancel(ctx), p.name, func(m *model) error {
		if obstacle := m.obstacle(); obstacle != "" {
			why.WriteString("; " + obstacle)
		}
		return nil
	})
	for _, problem := range p.m.runner.Problems(p.name) {
		if !strings.Contains(why.String(), problem.Message) {
			why.WriteString("; " + problem.Message)
		}
	}
	return fmt.Errorf("pool %q has no free slot: %w%s", p.name, backend.ErrNoCapacity, &why)
}

// try asks for a slot once. Without one, it returns the record of the refusal.
func (p *Pool) try(ctx context.Context, ask plan.Ask) (session Session, want plan.Want, err error) {
	if err := p.m.runner.Update(ctx, p.name, func(m *model, tx *state.Tx) error {
		return m.change(tx, func(s *plan.Step) error {
			if err := cmp.Or(m.checkPool(), m.checkLive()); err != nil {
				return err
			}
			grant, err := s.Acquire(ask)
			if err == nil && ask.Instance == "" && (grant.New || grant.Session.Generation == 0) {
				err = p.m.runner.Unconfirmed() // A restored store takes busy instances for idle.
			}
			session, want = sessionOf(m.index, &grant.Session), grant.Want
			if grant.New && p.m.runner.Observed() {
				tx.Emit("session "+session.ID+" started on instance "+session.Instance, fleetkit.SessionStarted{
					ID: session.ID, Generation: session.Generation, Instance: session.Instance, Waited: grant.Session.Wait(),
				})
			}
			return err
		})
	}); err != nil {
		return Session{}, plan.Want{}, err
	}
	return session, want, nil
}

// Release ends a session. If that generation has already ended it does nothing,
// so a late or repeated release cannot end a later session with the same ID.
//
// Release a session that was reported as lost, too, once nobody is using it. If
// its instance turns up again, that is otherwise kept for it.
func (p *Pool) Release(ctx context.Context, session Session) error {
	return p.release(ctx, session, false)
}

// Discard is [Pool.Release], but the instance takes no more sessions, and is
// replaced once any others on it have ended.
func (p *Pool) Discard(ctx context.Context, session Session) error {
	return p.release(ctx, session, true)
}

func (p *Pool) release(ctx context.Context, session Session, discard bool) error {
	if session.Generation == 0 {
		return fleetkit.Invalid("Generation", "is required; use the session that Acquire returned")
	}
	return p.update(ctx, func(s *plan.Step) error {
		s.Release(session.ID, session.Generation, discard)
		return nil
	})
}

// Renew restarts a session's TTL, if it has one, and returns it as it now is.
// It fails with [fleetkit.ErrNotFound] if the session has ended.
func (p *Pool) Renew(ctx context.Context, session Session) (Session, error) {
	var renewed Session
	if err := p.update(ctx, func(s *plan.Step) error {
		stored, err := s.Renew(session.ID, session.Generation)
		renewed = sessionOf(s.Index, &stored)
		return err
	}); err != nil {
		return Session{}, err
	}
	return renewed, nil
}

// Session returns the session with an ID, or [fleetkit.ErrNotFound].
func (p *Pool) Session(ctx context.Context, id string) (Session, error) {
	return read(ctx, p.Group, func(m *model) (Session, error) {
		if stored := m.sessions.Ref(id); stored != nil {
			return sessionOf(m.index, stored), nil
		}
		return Session{}, fmt.Errorf("session %q: %w", id, fleetkit.ErrNotFound)
	})
}

// Cordon keeps new sessions off instances, so that they drain. The pool makes up
// for their free slots where it has room, and removes them when its desired
// capacity next falls. To keep one, use [Group.EnterStandby].
func (p *Pool) Cordon(ctx context.Context, ids ...string) error {
	return p.update(ctx, func(s *plan.Step) error { return s.SetCordoned(ids, true) })
}

// Uncordon lets instances take sessions again.
func (p *Pool) Uncordon(ctx context.Context, ids ...string) error {
	return p.update(ctx, func(s *plan.Step) error { return s.SetCordoned(ids, false) })
}

func sessionOf(x *plan.Index, s *plan.Session) Session {
	session := Session{ID: s.ID, Generation: s.Generation, Instance: s.Instance, Slot: s.Slot, Started: s.Started, Expires: s.Expiry.At}
	if m := x.Member(s.Instance); m != nil {
		session.Address = m.Address
	}
	return session
}
