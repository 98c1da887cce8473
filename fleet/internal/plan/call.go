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

const (
	tokenLifetime    = 8 * time.Hour
	maxCallInstances = 100
)

// The refusals of a synchronous launch that concern its token.
var (
	ErrTokenMismatch error = plainError{"the token was first used with other parameters", fleetkit.ErrConflict}
	ErrInProgress    error = plainError{"the first call with this token is still running", fleetkit.ErrConflict}
)

// Call is a synchronous launch: a series of launches, one at a time, and then
// the result that its token replays.
type Call struct {
	Token  string
	Digest string
	Expiry Timer

	Capacity int
	// Targets are the places still to be tried, the present one first.
	Targets      []Target `json:",omitzero"`
	Retry        bool     `json:",omitzero"`
	AllOrNothing bool     `json:",omitzero"`
	Protect      bool     `json:",omitzero"`
	Pinned       bool     `json:",omitzero"`

	// Launch is the token of the open launch, and empty once the call is done.
	Launch string `json:",omitzero"`
	Got    int    `json:",omitzero"`
	// Raised is how much it has added to the desired capacity.
	Raised   int       `json:",omitzero"`
	Members  []Member  `json:",omitzero"`
	Failures []Failure `json:",omitzero"`
	// Void means that it never reached the provider, so the token is unspent.
	Void bool `json:",omitzero"`
}

// Target is where one of a call's launches goes.
type Target struct {
	Zone   Zone
	Market backend.Market
}

// Done reports whether the call has its result.
func (c *Call) Done() bool { return c.Launch == "" }

// FindCall returns the call that a request repeats, or nil if it is new.
func (s *Step) FindCall(req Request) (*Call, error) {
	c, ok := s.Calls.Get(req.Token)
	switch {
	case !ok, c.Done() && (c.Void || !s.Now.Before(c.Expiry.At)):
		return nil, nil
	case c.Digest != req.digest():
		return nil, ErrTokenMismatch
	}
	return &c, nil
}

// OpenCall begins a synchronous launch, unless its token has begun one.
func (s *Step) OpenCall(req Request) error {
	if c, err := s.FindCall(req); c != nil || err != nil {
		return err
	}
	targets, err := s.admit(req)
	if err != nil {
		return err
	}
	if s.Throttled {
		return fmt.Errorf("%w: waiting before calling the provider again", backend.ErrThrottled)
	}
	c := Call{
		Token: req.Token, Digest: req.digest(), Expiry: s.after(tokenLifetime), Capacity: req.Capacity, Targets: targets,
		Retry: req.RetryInBackground, AllOrNothing: req.AllOrNothing,
		Protect: !req.Unprotected && s.Rules.Slots == 0, Pinned: req.Zone != "" || req.Subnet != "",
	}
	if !s.affordsAttempt(&c) {
		return s.overBudget()
	}
	s.attempt(c)
	return nil
}

// CallCost returns the units of the budget that OpenCall would need for a
// request, or why it would be refused.
func (s *Step) CallCost(req Request) (int, error) {
	if c, err := s.FindCall(req); c != nil || err != nil {
		return 0, err
	}
	_, err := s.admit(req)
	return s.prices().launchCost(s.recipe(), s.nextCapacity(&Call{Capacity: req.Capacity})), err
}

func (s *Step) affordsAttempt(c *Call) bool {
	a, budget := s.account(), s.prices()
	return budget.Name == "" || budget.launchCost(s.recipe(), s.nextCapacity(c)) <= a.held()-s.budgetUse().total
}

func (s *Step) overBudget() error {
	return fleetkit.Invalid("Capacity", "%w: budget %q does not have that much free", fleetkit.ErrLimit, s.Rules.Budget.Name)
}

// nextCapacity returns what a call's next launch asks for: no more than can be
// had within the limit on instances.
func (s *Step) nextCapacity(c *Call) int {
	least, _ := s.recipe().weights()
	return min(c.Capacity-c.Got, (maxCallInstances-len(c.Members))*least)
}

// ErrUnsettled means that only background work can finish a call now.
var ErrUnsettled = errors.New("the launch is not settled yet")

// ClaimCall returns a call and, if the caller should now send one, its launch.
// With neither a result nor a launch, background work is sending it. Sending
// reports whether this process's background work is.
func (s *Step) ClaimCall(token string, sending func(*Launch) bool) (Call, *Launch, error) {
	c, ok := s.Calls.Get(token)
	if !ok {
		return c, nil, fmt.Errorf("%w: the group has no record of the launch", fleetkit.ErrNotFound)
	}
	l := s.open[c.Launch]
	if c.Done() {
		return c, nil, nil
	}
	a, _ := s.alarms.get(timerKey{kind: launchTimer, id: c.Launch})
	held := l.Sender != Sender{} && (sending(l) || !s.senderGone(l) && a.due.After(s.Now))
	switch {
	case held && l.Sender.Caller:
		return c, nil, ErrInProgress
	case held:
		return c, nil, nil
	case s.Throttled || !s.resendable(l):
		return c, nil, fmt.Errorf("%w: %s", ErrUnsettled, cmp.Or(l.Problem, "the provider cannot be asked now"))
	}
	claimed := s.claim(*l, true)
	return c, &claimed, nil
}

// attempt opens the call's next launch.
func (s *Step) attempt(c Call) {
	t, recipe := c.Targets[0], s.recipe()
	l := Launch{Call: c.Token, Cause: "a synchronous launch with token " + c.Token}
	c.Launch = s.openLaunch(l, t.Zone, t.Market, s.rank(recipe, t.Zone.Name, t.Market), s.nextCapacity(&c))
	s.Calls.Put(c.Token, c)
}

// credit gives new members to their call, raising the desired capacity with them.
func (s *Step) credit(token string, members []Member) {
	c, _ := s.Calls.Get(token)
	units := 0
	for _, m := range members {
		units += m.Weight
	}
	c.Members, c.Got = slices.Concat(c.Members, members), c.Got+units
	s.raise(&c, units)
	s.Calls.Put(token, c)
}

func (s *Step) raise(c *Call, units int) {
	if s.Head.Deletion == "" {
		c.Raised += s.resize(s.Head.Desired+units, "a synchronous launch")
	}
}

// advanceCall goes on from a launch that has been settled.
func (s *Step) advanceCall(l *Launch, failures []Failure) {
	c, _ := s.Calls.Get(l.Call)
	c.Failures = slices.Concat(c.Failures, failures)
	last := c.Targets[0]
	if l.outstanding() > 0 {
		c.Targets = c.Targets[1:]
	}
	switch {
	case c.Got >= c.Capacity, len(c.Targets) == 0, s.Head.Deletion != "", s.instanceRoom() <= 0:
	case slices.ContainsFunc(failures, func(f Failure) bool { return f.Kind == throttled }):
	case len(c.Members) >= maxCallInstances:
		c.Failures = append(c.Failures, Failure{
			Offering: Offering{Zone: last.Zone.Name, Market: last.Market}, Code: "InstanceLimitPerCall", Kind: overLimit,
			Message: fmt.Sprintf("one call launches at most %d instances, which left %d unlaunched", maxCallInstances, c.Capacity-c.Got),
		})
	case !s.affordsAttempt(&c):
		c.Failures = append(c.Failures, Failure{
			Offering: Offering{Zone: last.Zone.Name, Market: last.Market}, Kind: overLimit, Message: s.overBudget().Error(),
		})
	default:
		s.attempt(c)
		return
	}
	s.finishCall(c)
}

func (s *Step) finishCall(c Call) {
	short := c.Capacity - c.Got
	c.Launch, c.Targets = "", nil
	c.Void = c.Got == 0 && len(c.Failures) > 0 && !slices.ContainsFunc(c.Failures, func(f Failure) bool { return !f.transient() })
	lacked := slices.ContainsFunc(c.Failures, func(f Failure) bool {
		return f.Kind == noCapacity || f.Kind == overLimit || f.transient()
	})
	switch {
	case short <= 0, c.Void:
	case c.Retry && lacked:
		s.raise(&c, short)
	case c.AllOrNothing:
		for _, launched := range c.Members {
			if m := s.Member(launched.ID); m != nil && !m.Leaving() {
				s.remove(*m, "its all-or-nothing launch fell short", false)
			}
		}
		s.raise(&c, -c.Raised)
		c.Members, c.Got = nil, 0
	}
	s.Calls.Put(c.Token, c)
}

// held reports whether a member must stay out of service because its
// all-or-nothing launch may yet be undone.
func (s *Step) held(m *Member) bool {
	c := s.openCalls[m.Call]
	return c != nil && c.AllOrNothing
}
