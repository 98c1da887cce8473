package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/control"
	"github.com/fleetkit/fleetkit/internal/idle"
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
	// or an outage grants it one more TTL.
	Expires time.Time
}

// AcquireOptions modifies [Pool.AcquireWith].
type AcquireOptions struct {
	// Instance, if set, is the only one that will do. It excludes Wait.
	Instance string
	// Wait waits for a slot until ctx ends, first come first served.
	Wait bool
	// TTL, if set, ends the session unless it is renewed that often. It guards
	// against a holder that crashes, and is at least a second.
	TTL time.Duration
}

// Acquire gives a session a slot on the fullest instance that has room, or
// returns the slot that it already has. With none free it fails with
// [backend.ErrNoCapacity], and the session counts as demand for a minute. After
// any other failure the session may exist: repeat the call to find out.
func (p *Pool) Acquire(ctx context.Context, id string) (Session, error) {
	return p.AcquireWith(ctx, id, AcquireOptions{})
}

// AcquireWith is [Pool.Acquire] with options, which have no effect on a session
// that exists. If ctx ends during a wait, the error wraps both its error and
// [backend.ErrNoCapacity].
func (p *Pool) AcquireWith(ctx context.Context, id string, options AcquireOptions) (Session, error) {
	if err := cmp.Or(
		control.CheckName("ID", id),
		ensure(!options.Wait || options.Instance == "", "Wait", "cannot be used with Instance"),
		ensure(options.TTL == 0 || options.TTL >= time.Second, "TTL", "must be zero or at least 1s"),
	); err != nil {
		return Session{}, err
	}
	ask := plan.Ask{ID: id, Instance: options.Instance, Wait: options.Wait, TTL: options.TTL}
	session, granted, err := p.try(ctx, ask)
	switch {
	case err != nil || granted:
		return session, err
	case options.Wait:
		return p.waitInLine(ctx, ask)
	default:
		return Session{}, p.full(ctx)
	}
}

// full returns the refusal, with whatever is keeping the pool from growing.
func (p *Pool) full(ctx context.Context) error {
	var obstacle string
	// The refusal stands whether or not it can be explained.
	_ = p.m.runner.Peek(context.WithoutCancel(ctx), p.name, func(m *model) error {
		if reason := m.index.Obstacle(); reason != "" {
			obstacle = "; launches are failing: " + reason
		}
		return nil
	})
	return fmt.Errorf("pool %q has no free slot: %w%s", p.name, backend.ErrNoCapacity, obstacle)
}

func (p *Pool) try(ctx context.Context, ask plan.Ask) (Session, bool, error) {
	var (
		session Session
		granted bool
	)
	if err := p.m.runner.Update(ctx, p.name, func(m *model, tx *state.Tx) error {
		return m.change(tx, func(s *plan.Step) error {
			if err := cmp.Or(m.checkPool(), m.checkLive()); err != nil {
				return err
			}
			stored, ok, err := s.Acquire(ask)
			session, granted = sessionOf(m.index, &stored), ok
			return err
		})
	}); err != nil {
		return Session{}, false, err
	}
	return session, granted, nil
}

// waitInLine asks again whenever it is the session's turn, and often enough to
// keep its place.
func (p *Pool) waitInLine(ctx context.Context, ask plan.Ask) (Session, error) {
	for {
		renewal, cancel := idle.WithTimeout(ctx, p.m.runner.Clock, plan.WantPeriod/3)
		// Whatever ends the wait, asking again gives the answer.
		_ = p.wait(renewal, func(m *model) (bool, error) {
			want, _ := m.records.Wants.Get(ask.ID)
			return want.Ticket == 0 || m.index.HasTurn(want.Ticket), m.checkLive()
		})
		cancel()
		if ctx.Err() != nil {
			p.leaveLine(ctx, ask.ID)
			return Session{}, fmt.Errorf("%w: %w", p.full(ctx), ctx.Err())
		}
		// A failure here may hide a grant, so it must not pass for the end of the wait.
		session, granted, err := p.try(context.WithoutCancel(ctx), ask)
		if err != nil {
			p.leaveLine(ctx, ask.ID)
		}
		if err != nil || granted {
			return session, err
		}
	}
}

func (p *Pool) leaveLine(ctx context.Context, id string) {
	// If this fails, the place in line lapses by itself.
	_ = p.update(context.WithoutCancel(ctx), func(s *plan.Step) error { s.GiveUp(id); return nil })
}

// Release ends a session. If that generation has already ended it does nothing,
// so a late or repeated release cannot end a later session with the same ID.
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

// Sessions returns every session, by ID.
func (p *Pool) Sessions(ctx context.Context) ([]Session, error) {
	return read(ctx, p.Group, func(m *model) (sessions []Session, _ error) {
		sessions = slices.Grow(sessions, m.sessions.Len())
		for _, stored := range m.sessions.Sorted() {
			sessions = append(sessions, sessionOf(m.index, stored))
		}
		return sessions, nil
	})
}

// Cordon keeps new sessions off instances, so that they drain. Scale-in prefers
// them. Their free slots do not count towards the desired capacity while they
// have sessions, or while any session is waiting or lately refused.
func (p *Pool) Cordon(ctx context.Context, ids ...string) error {
	return p.setFlag(ctx, ids, true, func(m *plan.Member) *bool { return &m.Cordoned })
}

// Uncordon lets instances take sessions again.
func (p *Pool) Uncordon(ctx context.Context, ids ...string) error {
	return p.setFlag(ctx, ids, false, func(m *plan.Member) *bool { return &m.Cordoned })
}

func sessionOf(x *plan.Index, s *plan.Session) Session {
	session := Session{ID: s.ID, Generation: s.Generation, Instance: s.Instance, Slot: s.Slot, Started: s.Started, Expires: s.Expiry.At}
	if m := x.Member(s.Instance); m != nil {
		session.Address = m.Address
	}
	return session
}
