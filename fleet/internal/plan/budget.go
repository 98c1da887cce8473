package plan

import (
	"fmt"
	"maps"
	"slices"
	"sort"
)

// A group and its budget's ledger are stored apart, so no commit covers both.
// Each therefore counts only upwards: the ledger the units that it has ever
// granted to an account, and the group those that it has ever returned. Each
// learns the other's count after it is stored. A count that is out of date makes
// the group hold less or the ledger less free, so the limit holds through any
// crash or delay, and the next exchange puts it right.

// BudgetRules is a group's part in a budget. Name is empty if it has none.
type BudgetRules struct {
	Name        string
	Share, Cost int
	TypeCosts   map[string]int
}

// Account is a group's side of its dealings with a budget.
type Account struct {
	ID, Budget        string
	Granted, Returned int64 `json:",omitzero"`
	// Limited means that the group wants more than its share, which is Entitled.
	Limited  bool `json:",omitzero"`
	Entitled int  `json:",omitzero"`
	// Closed means that the group has left, and the ledger has yet to learn it.
	Closed bool `json:",omitzero"`
}

func (a *Account) held() int { return int(a.Granted - a.Returned) }

// OnAccount follows an account.
func (x *Index) OnAccount(id string, _, now *Account) {
	delete(x.accounts, id)
	if now != nil {
		x.accounts[id] = now
	}
}

// Accounts returns the group's accounts, closed ones too, by ID.
func (x *Index) Accounts() (all []Account) {
	for _, id := range slices.Sorted(maps.Keys(x.accounts)) {
		all = append(all, *x.accounts[id])
	}
	return all
}

// account returns the open account with the spec's budget, or an empty one.
func (x *Index) account() Account {
	for _, a := range x.accounts {
		if !a.Closed && a.Budget == x.Rules.Budget.Name {
			return *a
		}
	}
	return Account{}
}

// OpenAccount gives the group an account with its spec's budget, and closes any
// other. It returns the account, which is empty if there is no budget.
func (s *Step) OpenAccount() Account {
	name := s.Rules.Budget.Name
	if s.Head.Deletion != "" {
		return s.account()
	}
	s.closeAccounts(name)
	if name != "" && s.account().ID == "" {
		id := fmt.Sprintf("%016x", s.Random.Uint64())
		s.BudgetAccounts.Put(id, Account{ID: id, Budget: name})
	}
	return s.account()
}

func (s *Step) closeAccounts(except string) {
	for _, a := range s.Accounts() {
		if !a.Closed && a.Budget != except {
			a.Closed = true
			s.BudgetAccounts.Put(a.ID, a)
		}
	}
}

// leaveBudget closes the accounts of a deleted group, and reports whether their
// ledgers know.
func (s *Step) leaveBudget() bool {
	s.closeAccounts("")
	return len(s.accounts) == 0
}

// AcceptGrant takes in what a ledger holds for one of the group's accounts.
func (s *Step) AcceptGrant(e Entry) {
	was := s.accounts[e.ID]
	if was == nil {
		return
	}
	a := *was
	a.Granted, a.Limited, a.Entitled = max(a.Granted, e.Granted), e.limited(), 0
	if a.Limited {
		a.Entitled = e.Entitled
	}
	switch {
	case a.Closed && e.Closed:
		s.BudgetAccounts.Delete(a.ID)
	case !a.Closed && a != *was:
		s.BudgetAccounts.Put(a.ID, a)
	}
}

// SettleAccount returns the units that the group has no use for, and says what
// to tell the ledger. It follows Reconcile.
func (s *Step) SettleAccount(e Entry) Report {
	a := orZero(s.accounts[e.ID])
	if a.Closed || a.ID == "" {
		return Report{Closed: true}
	}
	use, step := s.budgetUse(), s.prices().dearest(s.recipe())
	want := use.total + s.work.budgetWanted
	if s.overEntitlement() > 0 && s.Head.Allows(ProcessLaunch) { // The target is lowered, so nothing was asked for.
		want += s.prices().launchCost(s.recipe(), s.Head.Desired-s.Kept-s.inFlight().service)
	}
	want = min(want, maxLaunch)
	keep := want
	if a.Limited {
		keep = max(min(want, a.Entitled), use.total)
	}
	if a.held() > keep && !e.Reserved(s.Now) {
		a.Returned += int64(a.held() - keep)
		s.BudgetAccounts.Put(a.ID, a)
	}
	r := Report{Returned: a.Returned, Share: s.Rules.Budget.Share, Step: step, Want: want, Detailed: e.Contended}
	if use.total > a.held() {
		r.Overdrawn = use.total
	}
	switch {
	case !r.Detailed:
	case s.Rules.Slots == 0: // Nothing says that a plain group's instances are idle.
		r.Fixed, r.Need = use.total-use.of[leavingClaim], want
	default:
		unserved := ceilDiv(max(s.Demand()-s.InUse, 0), s.Rules.Slots)
		r.Fixed = use.of[fixedClaim] + use.of[asideClaim]
		// What is being terminated is no need: a pool would get back what it has just given up.
		r.Need = r.Fixed + use.of[busyClaim] + use.of[retiringClaim] + min(unserved, want/step+1)*step
		if unserved > 0 {
			r.Need += use.of[unusableClaim]
			r.Aside = use.of[asideClaim] + use.of[unusableClaim]
			// A turn lasts at least until a session takes its first instance.
			if first := min(use.of[bootingClaim]+use.of[idleClaim], step); first > 0 {
				r.Fixed = max(r.Fixed, r.Aside+first)
			}
		}
		r.Need = min(max(r.Need, r.Fixed), want)
	}
	return r
}

// spendable returns the units that background launches may use now.
func (x *Index) spendable() int {
	a := x.account()
	if a.Limited {
		return min(a.held(), a.Entitled) - x.budgetUse().total
	}
	return a.held() - x.budgetUse().total
}

// affordable returns how much of some capacity can be launched with some units.
func (b prices) affordable(recipe Recipe, capacity, units int) int {
	return sort.Search(max(capacity, 0), func(n int) bool { return b.launchCost(recipe, n+1) > units })
}

// within leaves out of a recipe the types that cost more than some units, unless
// that is all of them.
func (b prices) within(recipe Recipe, units int) Recipe {
	cheap := slices.DeleteFunc(slices.Clone(recipe), func(c Choice) bool { return b.cost(c.Type, c.Digest) > units })
	if len(cheap) == 0 {
		return recipe
	}
	return cheap
}

// affordableTypes returns the part of a recipe to launch from now.
func (x *Index) affordableTypes(recipe Recipe) Recipe {
	if x.Rules.Budget.Name == "" {
		return recipe
	}
	return x.prices().within(recipe, x.spendable())
}

// InstanceCost returns the units that a machine would take if it were attached.
func (x *Index) InstanceCost(instanceType string) int { return x.prices().cost(instanceType, "") }

// affordsInstance reports whether the group holds the units to attach a machine.
func (x *Index) affordsInstance(instanceType string) bool {
	a := x.account()
	return x.Rules.Budget.Name == "" || x.InstanceCost(instanceType) <= a.held()-x.budgetUse().total
}

// withinBudget returns how much of some capacity may be launched now.
func (x *Index) withinBudget(recipe Recipe, capacity int) int {
	if x.Rules.Budget.Name == "" {
		return capacity
	}
	return x.prices().affordable(recipe, capacity, x.spendable())
}

// budgetRoom returns the capacity that the group could still get units for.
func (x *Index) budgetRoom() int {
	if a := x.account(); a.Limited {
		units := a.Entitled - x.budgetUse().total
		return x.prices().affordable(x.prices().within(x.Rules.Recipe, units), maxLaunch, units)
	}
	return maxLaunch
}

// BudgetLimit returns the group's share of its budget, if that holds it back.
func (x *Index) BudgetLimit() (entitled int, limited bool) {
	a := x.account()
	return a.Entitled, a.Limited
}

// overEntitlement returns the units that a pool must give up to other groups.
func (x *Index) overEntitlement() int {
	a := x.account()
	if !a.Limited || x.Rules.Slots == 0 {
		return 0
	}
	use := x.budgetUse()
	return use.total - use.of[leavingClaim] - use.of[retiringClaim] - a.Entitled
}

// adjustTarget adds to the capacity to keep what is on trial. It lowers it for a
// pool that is over its share of a budget, so that busy members drain.
func (x *Index) adjustTarget(target int) int {
	target += x.uncounted()
	if over := x.overEntitlement(); over > 0 {
		instances := ceilDiv(over, x.prices().dearest(x.Rules.Recipe))
		return min(target, max(x.Kept-instances*x.Rules.Slots, 0))
	}
	return target
}

// yieldBudget removes idle members of a pool that is over its share. It must run
// before free slots go to waiting sessions, or a steady queue would keep them all.
func (s *Step) yieldBudget() {
	for s.overEntitlement() > 0 {
		m := s.firstWarm(forScaleIn)
		if idle := s.classes.candidates(func(class) bool { return true }); m == nil && len(idle) > 0 {
			m = slices.MinFunc(idle, s.victimOrder(s.layout()))
		}
		if m == nil {
			return
		}
		removed := s.removeByChoice(m, forScaleIn, fmt.Sprintf("the pool has more than its part of budget %q", s.Rules.Budget.Name))
		if !removed {
			return
		}
	}
}
