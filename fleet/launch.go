package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/internal/state"
)

// maxUnanswered is how many sends a caller may lose before it leaves the launch
// to background work.
const maxUnanswered = 3

// Launch launches capacity in one zone now, and returns once the instances have
// IDs. It adds them to the group and raises the desired capacity by as much, in
// one change. A shortfall is no error: see [LaunchResult.Failures].
//
// Repeating a request with its token returns the first result, following that
// launch to its end if need be, even on another replica or after a crash. That
// needs no [Manager.Run].
//
// Every error is a [*LaunchError]. The group must be all on-demand or all spot,
// with no warm pool, and have room below its Max.
func (g *Group) Launch(ctx context.Context, req LaunchRequest) (LaunchResult, error) {
	if req.Token == "" {
		req.Token = rand.Text()
	}
	c := caller{Group: g, req: plan.Request(req)}
	err := req.Validate()
	if err == nil {
		err = c.run(ctx)
	}
	if err != nil {
		return LaunchResult{Token: req.Token}, &LaunchError{Code: c.classify(err), Token: req.Token, Err: err}
	}
	return c.result, nil
}

// caller is one call of [Group.Launch].
type caller struct {
	*Group
	req plan.Request

	// begun means that the launch is known to be stored.
	begun  bool
	call   plan.Call
	send   *plan.Launch
	result LaunchResult
	// identity is the group's provider, and grant its entry in its budget.
	identity string
	grant    plan.Entry
}

type callKey struct{ group, token string }

func (m *Manager) following(group, token string) bool {
	_, ok := m.calls.Load(callKey{group, token})
	return ok
}

func (m *Manager) sending(l *plan.Launch) bool {
	_, ok := m.sends.Load(l.Request.Token)
	return ok
}

func (c *caller) run(ctx context.Context) error {
	m, key := c.m, callKey{c.name, c.req.Token}
	_, taken := m.calls.LoadOrStore(key, true)
	if taken {
		return c.replay(ctx)
	}
	defer func() {
		m.calls.Delete(key)
		if !c.begun || !c.call.Done() { // Background work takes over whatever is open.
			m.abandoned.Add(1)
			m.runner.Wake(c.name)
		}
	}()
	if err := c.prepare(ctx); err != nil {
		return err
	}
	if err := c.advance(ctx, true, func(s *plan.Step) error {
		s.StoreIdentity(m.provider.lastIdentity(), false)
		s.AcceptGrant(c.grant)
		return s.OpenCall(c.req)
	}); err != nil {
		return err
	}
	c.begun = true
	for unanswered := 0; !c.call.Done(); {
		if c.send == nil {
			if err := c.follow(ctx); err != nil {
				return err
			}
			continue
		}
		token := c.send.Request.Token
		result, failure := m.provider.launch(ctx, c.identity, c.send.Request)
		if failure != nil && c.send.Sends > 1 {
			unanswered++
		}
		// What the provider said is stored even if the caller has stopped waiting.
		again := ctx.Err() == nil && unanswered < maxUnanswered-1
		if err := c.advance(context.WithoutCancel(ctx), again, func(s *plan.Step) error {
			s.Answer(token, result, failure)
			return nil
		}); err != nil {
			return err
		}
		if !again && !c.call.Done() {
			return cmp.Or(ctx.Err(), failure)
		}
	}
	if c.call.Void {
		return c.call.Failures[0].Err()
	}
	return nil
}

// prepare gets what opening the call needs from the provider and the budget.
func (c *caller) prepare(ctx context.Context) error {
	var known, budgeted bool
	if err := c.m.runner.Peek(ctx, c.name, func(g *model) error {
		known, budgeted = g.index.Head.Provider != "", g.index.Rules != nil && g.index.Rules.Budget.Name != ""
		return nil
	}); err != nil {
		return err
	}
	if known || c.m.provider.lastIdentity() == "" {
		_, _ = c.m.provider.identify(ctx) // The launch fails if it needs an identity and there is none.
	}
	if err := c.m.fetchOffers(ctx, c.name); err != nil || !budgeted {
		return err
	}
	var err error
	c.grant, err = c.reserveBudget(ctx, func(s *plan.Step) (int, error) { return s.CallCost(c.req) })
	return err
}

// advance makes a change, and in the same commit claims whatever is to be sent
// next. The change is kept even if nothing can be.
func (c *caller) advance(ctx context.Context, claim bool, change func(*plan.Step) error) error {
	var refusal error
	err := c.m.runner.Update(ctx, c.name, func(g *model, tx *state.Tx) error {
		return g.change(tx, func(s *plan.Step) error {
			held := cmp.Or(c.m.runner.Unconfirmed(), g.checkIdentity())
			if held != nil && !c.begun {
				return held
			}
			s.Throttled = held != nil || c.m.provider.throttles[launching].paused(s.Now)
			if err := change(s); err != nil {
				return err
			}
			c.identity = s.Head.Provider
			c.call, _ = s.Calls.Get(c.req.Token)
			if claim || c.call.Token == "" {
				c.call, c.send, refusal = s.ClaimCall(c.req.Token, c.m.sending)
			}
			c.result = g.launchResult(&c.call)
			return nil
		})
	})
	return cmp.Or(err, refusal)
}

// follow waits for background work to finish a send, and takes over from there.
func (c *caller) follow(ctx context.Context) error {
	// Only a timeout shows that a sender has died.
	limited, cancel := idle.WithTimeout(ctx, c.m.runner.Clock, 5*time.Second)
	defer cancel()
	if err := c.m.runner.Wait(limited, c.name, func(g *model) (bool, error) {
		l, _ := g.records.Launches.Get(c.call.Launch)
		return l.Sender == plan.Sender{}, nil
	}); limited.Err() == nil && err != nil {
		return err
	}
	return c.advance(ctx, true, func(*plan.Step) error { return nil })
}

// replay answers a repeat that overlaps another call with its token.
func (c *caller) replay(ctx context.Context) error {
	return c.view(ctx, func(g *model) error {
		call, err := g.step(c.m.runner.Now(), nil).FindCall(c.req)
		if err == nil && (call == nil || !call.Done()) {
			err = plan.ErrInProgress
		}
		if err == nil {
			c.result = g.launchResult(call)
		}
		return err
	})
}

func (c *caller) classify(err error) LaunchCode {
	switch {
	case errors.Is(err, plan.ErrInProgress):
		return CodeInProgress
	case c.begun && c.call.Void, !c.begun && errors.Is(err, backend.ErrThrottled):
		return CodeContention
	case c.begun:
		return CodeOutcomeUnknown
	case errors.Is(err, plan.ErrTokenMismatch):
		return CodeTokenMismatch
	case errors.Is(err, errors.ErrUnsupported):
		return CodeUnsupported
	case errors.Is(err, fleetkit.ErrInvalid), errors.Is(err, fleetkit.ErrNotFound),
		errors.Is(err, fleetkit.ErrUnconfirmed), errors.Is(err, ErrWrongProvider):
		return CodeInvalid
	default:
		return CodeOutcomeUnknown
	}
}

func (g *model) launchResult(call *plan.Call) LaunchResult {
	result := LaunchResult{Token: call.Token, Capacity: call.Got}
	for i := range call.Members {
		result.Instances = append(result.Instances, g.spec().instance(&call.Members[i]))
	}
	for _, f := range call.Failures {
		result.Failures = append(result.Failures, LaunchFailure{
			Zone: f.Zone, Subnet: f.Subnet, Type: f.Type, Market: f.Market, Code: f.Code, Err: f.Err(),
		})
	}
	return result
}
