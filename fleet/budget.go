package fleet

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/state"
)

// budgetPrefix starts the name of a budget's partition. No group's name has a colon.
const budgetPrefix = "budget:"

// BudgetStatus describes a budget. Sizes are in its units.
type BudgetStatus struct {
	Budget
	// Used is what its groups have, or are about to launch.
	Used int
	// Groups lists those that have joined it, by name.
	Groups []BudgetUse
}

// BudgetUse is one group's part of a [BudgetStatus].
type BudgetUse struct {
	Group string
	Share int
	Used  int
	// Wanted is Used and what the group would launch. Entitled is as much of that
	// as the shares give it, and what Used moves towards.
	Wanted, Entitled int
}

// PutBudget creates a budget or changes its limit. Groups join it through
// [Spec.Budget].
func (m *Manager) PutBudget(ctx context.Context, budget Budget) error {
	if err := budget.Validate(); err != nil {
		return err
	}
	return m.runner.Update(ctx, budgetPrefix+budget.Name, func(g *model, tx *state.Tx) error {
		if was, _ := g.ledger.budget.Get(); was != budget {
			g.ledger.budget.Put(budget)
			g.ledger.change(tx.Now, func(*plan.Ledger) {})
		}
		return nil
	})
}

// Budget returns the status of a budget, or [fleetkit.ErrNotFound].
func (m *Manager) Budget(ctx context.Context, name string) (status BudgetStatus, err error) {
	if err := checkBudgetName(name); err != nil {
		return status, err
	}
	err = m.runner.View(ctx, budgetPrefix+name, func(g *model) error {
		status.Budget, _ = g.ledger.budget.Get()
		for _, e := range g.ledger.open().Entries {
			status.Used += e.Taken()
			status.Groups = append(status.Groups, BudgetUse{e.Group, e.Share, e.Taken(), e.Want, e.Entitled})
		}
		return g.ledger.checkExists(name)
	})
	slices.SortStableFunc(status.Groups, func(a, b BudgetUse) int { return strings.Compare(a.Group, b.Group) })
	return status, err
}

// Budgets returns the names of the budgets, sorted.
func (m *Manager) Budgets(ctx context.Context) (names []string, err error) {
	stored, err := m.runner.List(ctx)
	for _, partition := range stored {
		if name, ok := strings.CutPrefix(partition, budgetPrefix); ok {
			names = append(names, name)
		}
	}
	return names, err
}

// DeleteBudget deletes a budget. It fails with [fleetkit.ErrConflict] until its
// groups have left it or are gone.
func (m *Manager) DeleteBudget(ctx context.Context, name string) error {
	if err := checkBudgetName(name); err != nil {
		return err
	}
	return m.runner.Update(ctx, budgetPrefix+name, func(g *model, tx *state.Tx) error {
		if err := g.ledger.checkExists(name); err != nil {
			return err
		}
		if entries := g.ledger.open().Entries; len(entries) > 0 {
			return fmt.Errorf("%w: group %q uses budget %q", fleetkit.ErrConflict, entries[0].Group, name)
		}
		tx.Drop()
		return nil
	})
}

// ledger is the part of a model that only a budget's partition uses. Every
// replica changes it for the groups that it owns, so it needs no worker.
type ledger struct {
	budget  state.Cell[Budget]
	entries *state.Table[plan.Entry]
}

func (m *Manager) newLedger(s *state.Schema) ledger {
	return ledger{
		budget: state.NewCell[Budget](s, "budget", nil),
		entries: state.NewTable(s, "entry", func(_ string, _, now *plan.Entry) {
			if now != nil {
				m.runner.Wake(now.Group)
			}
		}),
	}
}

func (l ledger) checkExists(name string) error {
	if l.budget.Ref() == nil {
		return fmt.Errorf("budget %q: %w", name, fleetkit.ErrNotFound)
	}
	return nil
}

// open returns copies of the entries that are not closed.
func (l ledger) open() plan.Ledger {
	budget, _ := l.budget.Get()
	open := plan.Ledger{Limit: budget.Limit}
	for _, e := range l.entries.Sorted() {
		if !e.Closed {
			open.Entries = append(open.Entries, new(*e))
		}
	}
	return open
}

// entry returns an account's entry, which may be new.
func (l ledger) entry(a plan.Account, group string) plan.Entry {
	if e, ok := l.entries.Get(a.ID); ok {
		return e
	}
	return plan.Entry{ID: a.ID, Group: group}
}

func (l ledger) put(e plan.Entry) {
	if was, _ := l.entries.Get(e.ID); was != e {
		l.entries.Put(e.ID, e)
	}
}

// change edits the open entries, allocates the budget again, and stores what differs.
func (l ledger) change(now time.Time, edit func(*plan.Ledger)) {
	open := l.open()
	edit(&open)
	open.Allocate(now)
	for _, e := range open.Entries {
		l.put(*e)
	}
	for id, e := range l.entries.Sorted() {
		if e.Forgettable(now) {
			l.entries.Delete(id)
		}
	}
}
