package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/internal/state"
	"github.com/fleetkit/fleetkit/internal/times"
)

// turnPoll is how often a group that is entitled to nothing asks whether its
// turn has come.
const turnPoll = 15 * time.Second

// budgetState is what a worker knows of its group's budget.
type budgetState struct {
	// entries holds the ledgers' side of the group's accounts, as last read.
	entries []plan.Entry
	polled  time.Time
}

// budgetReport is a report for one account.
type budgetReport struct {
	account plan.Account
	plan.Report
}

// readLedgers reads the entries of some accounts from the cache, and reports
// whether they have changed. A ledger that cannot be read grants nothing new.
func (w *worker) readLedgers(ctx context.Context, accounts []plan.Account) bool {
	var entries []plan.Entry
	for _, a := range accounts {
		err := w.m.runner.Peek(ctx, budgetPrefix+a.Budget, func(g *model) error {
			entries = append(entries, g.ledger.entry(a, w.Name))
			return nil
		})
		if err != nil {
			w.report(ctx, budgetSource(a), err, hasAccount(a))
		}
	}
	changed := !slices.Equal(entries, w.budget.entries)
	w.budget.entries = entries
	return changed
}

func budgetSource(a plan.Account) string { return "use budget " + a.Budget }

func hasAccount(a plan.Account) func(*model) bool {
	return func(g *model) bool { _, ok := g.records.BudgetAccounts.Get(a.ID); return ok }
}

// acceptGrants goes before the planner, so that it can spend them.
func (w *worker) acceptGrants(s *plan.Step) {
	s.OpenAccount()
	for _, e := range w.budget.entries {
		s.AcceptGrant(e)
	}
}

// settleAccounts goes after the planner. It returns what the ledgers do not know
// yet, and when to settle again if nothing changes.
func (w *worker) settleAccounts(s *plan.Step) (reports []budgetReport, next time.Time) {
	for _, a := range s.Accounts() {
		e := plan.Entry{ID: a.ID}
		if i := slices.IndexFunc(w.budget.entries, func(e plan.Entry) bool { return e.ID == a.ID }); i >= 0 {
			e = w.budget.entries[i]
		}
		report := s.SettleAccount(e)
		if report != e.Report || e.Starved() && s.Now.Sub(w.budget.polled).Abs() >= turnPoll {
			reports = append(reports, budgetReport{a, report})
		}
		if e.Starved() {
			next = times.Earliest(next, s.Now.Add(turnPoll))
		}
		if e.Reserved(s.Now) {
			next = times.Earliest(next, e.ReservationEnd())
		}
	}
	return reports, next
}

// sendReport stores a report in its ledger, which grants in the same commit. If
// an earlier one is still on its way, the step that follows it reports again.
func (w *worker) sendReport(ctx context.Context, r budgetReport) {
	env := w.m.runner.Env
	w.budget.polled = env.Now()
	w.task(ctx, "budget/"+r.account.ID, func(ctx context.Context) {
		err := w.m.runner.Update(ctx, budgetPrefix+r.account.Budget, func(g *model, tx *state.Tx) error {
			if err := g.ledger.checkExists(r.account.Budget); err != nil {
				return err
			}
			e := g.ledger.entry(r.account, w.Name)
			e.Accept(r.Report, tx.Now)
			g.ledger.put(e)
			g.ledger.change(tx.Now, func(*plan.Ledger) {})
			return nil
		})
		if r.Closed && errors.Is(err, fleetkit.ErrNotFound) {
			err = nil
			w.commit(ctx, func(s *plan.Step) { s.AcceptGrant(plan.Entry{ID: r.account.ID, Report: r.Report}) })
		}
		w.report(ctx, budgetSource(r.account), err, hasAccount(r.account))
		if err != nil {
			_ = idle.Wait(ctx, env.Clock, nil, env.Now().Add(time.Second)) // The next step tries again.
		}
	})
}

// reserveBudget takes free units for a caller's change, if the group has a budget,
// and returns the entry that the change must accept. Units that it does not use
// are returned within seconds.
func (g *Group) reserveBudget(ctx context.Context, costOf func(*plan.Step) (int, error)) (grant plan.Entry, err error) {
	var (
		account plan.Account
		cost    int
	)
	if err := g.update(ctx, func(s *plan.Step) (err error) {
		account = s.OpenAccount()
		if account.ID != "" {
			cost, err = costOf(s)
		}
		return err
	}); err != nil || cost == 0 {
		return grant, err
	}
	err = g.m.runner.Update(ctx, budgetPrefix+account.Budget, func(m *model, tx *state.Tx) error {
		if err := m.ledger.checkExists(account.Budget); err != nil {
			return err
		}
		m.ledger.put(m.ledger.entry(account, g.name))
		m.ledger.change(tx.Now, func(l *plan.Ledger) {
			if i := slices.IndexFunc(l.Entries, func(e *plan.Entry) bool { return e.ID == account.ID }); i >= 0 {
				l.Reserve(l.Entries[i], cost, tx.Now)
			}
		})
		grant = m.ledger.entry(account, g.name)
		return nil
	})
	return grant, err
}
