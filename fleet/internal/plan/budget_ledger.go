package plan

import (
	"cmp"
	"slices"
	"time"
)

const (
	// budgetTurn is how long a group keeps its first instance's units when a
	// budget is too small to give every group one.
	budgetTurn = 2 * time.Minute
	// reservationPeriod is how long units wait for a synchronous launch.
	reservationPeriod = 5 * time.Second
	// closedMemory is how long a closed entry stays, so that a late report from
	// the group's former owner cannot open it again.
	closedMemory = 7 * 24 * time.Hour
)

// Report is what a group tells its budget. Sizes are in the budget's units.
type Report struct {
	Returned int64 `json:",omitzero"`
	Share    int   `json:",omitzero"`
	// Step is the cost of one more instance.
	Step int `json:",omitzero"`
	// Want is what the group has and would launch.
	Want int `json:",omitzero"`
	// Overdrawn is what it has, if that is more than it holds: it joined with
	// instances, attached some, had a lost one return or raised their cost.
	Overdrawn int `json:",omitzero"`
	// Detailed means that Need and Fixed are set. They change with each session,
	// so they are reported only while the budget is contended.
	Detailed bool `json:",omitzero"`
	// Need is the part of Want that is not idle spares, and Fixed the part of
	// that which the group will not give up.
	Need, Fixed int `json:",omitzero"`
	// Aside is the part of Need that takes no session while some have no slot.
	// The group's first instance is the one beyond it.
	Aside  int  `json:",omitzero"`
	Closed bool `json:",omitzero"`
}

// Entry is a budget's side of its dealings with one account.
type Entry struct {
	ID, Group string
	Report
	Granted  int64 `json:",omitzero"`
	Entitled int   `json:",omitzero"`
	// Contended means that the groups want more than the limit together.
	Contended bool `json:",omitzero"`
	// Turn is when it was last granted a first instance, or closed.
	Turn time.Time `json:",omitzero"`
	// ReservedAt is when a synchronous launch last took units.
	ReservedAt time.Time `json:",omitzero"`
}

func (e *Entry) held() int { return int(e.Granted - e.Returned) }

// Taken returns the units that no other group can have.
func (e *Entry) Taken() int { return max(e.held(), e.Overdrawn) }

func (e *Entry) awaitsFirst() bool { return e.Taken() < min(e.Aside+e.Step, e.Want) }

func (e *Entry) entitledToFirst() bool { return e.Entitled > e.Aside }

func (e *Entry) limited() bool { return e.Contended && e.Detailed && e.Entitled < e.Want }

// Starved reports whether the entry is waiting for a turn.
func (e *Entry) Starved() bool { return e.limited() && !e.entitledToFirst() }

// Reserved reports whether a synchronous launch may be about to use held units.
func (e *Entry) Reserved(now time.Time) bool { return now.Sub(e.ReservedAt).Abs() < reservationPeriod }

// ReservationEnd returns when Reserved becomes false.
func (e *Entry) ReservationEnd() time.Time { return e.ReservedAt.Add(reservationPeriod) }

// Accept takes in a report. One that is out of date is corrected by the group's
// owner, who sees that it differs.
func (e *Entry) Accept(r Report, now time.Time) {
	switch {
	case e.Closed:
	case r.Closed:
		*e = Entry{ID: e.ID, Group: e.Group, Report: r, Turn: now}
	default:
		r.Returned = max(r.Returned, e.Returned)
		e.Report, e.Granted = r, max(e.Granted, r.Returned)
	}
}

// Forgettable reports whether the entry can be dropped.
func (e *Entry) Forgettable(now time.Time) bool { return e.Closed && now.Sub(e.Turn) > closedMemory }

// Ledger is a budget's limit and its open entries, in a fixed order.
type Ledger struct {
	Limit   int
	Entries []*Entry
}

// Free returns the units that no group has, which is negative past the limit.
func (l Ledger) Free() int {
	return int(max(int64(l.Limit)-l.sum(func(e *Entry) int { return e.Taken() }), -maxLaunch))
}

func (l Ledger) sum(of func(*Entry) int) (total int64) {
	for _, e := range l.Entries {
		total += int64(of(e))
	}
	return total
}

// Reserve grants free units to a synchronous launch, and reports whether there
// were enough.
func (l Ledger) Reserve(e *Entry, units int, now time.Time) bool {
	if units > l.Free() {
		return false
	}
	e.Granted, e.ReservedAt = e.Returned+int64(e.Taken()+units), now
	return true
}

// Allocate works out what each entry is entitled to, and grants what is free
// towards that, to those who are furthest behind first.
func (l Ledger) Allocate(now time.Time) {
	contended := l.sum(func(e *Entry) int { return e.Want }) > int64(l.Limit)
	had := make([]bool, len(l.Entries))
	for i, e := range l.Entries {
		had[i], e.Contended, e.Entitled = e.entitledToFirst(), contended, e.Want
	}
	if contended {
		l.divide(had, now)
	}
	for i, e := range l.Entries {
		// A turn begins when its units are granted, which may have to wait for sessions to end.
		if e.entitledToFirst() && (!had[i] || contended && e.awaitsFirst()) {
			e.Turn = now
		}
	}
	free := max(l.Free(), 0)
	for _, e := range slices.SortedStableFunc(slices.Values(l.Entries), byShareOf((*Entry).Taken)) {
		taken := e.Taken()
		e.Granted += int64(max(min(e.Entitled, taken+free)-e.held(), 0))
		free -= e.Taken() - taken
	}
}

// byShareOf orders entries by how many units they have for their share, counting
// half of the next instance so that neither large nor small ones are favoured.
func byShareOf(units func(*Entry) int) func(a, b *Entry) int {
	load := func(e *Entry) float64 { return (float64(units(e)) + float64(e.Step)/2) / float64(max(e.Share, 1)) }
	return func(a, b *Entry) int { return cmp.Compare(load(a), load(b)) }
}

// divide shares out a contended budget: first what cannot be given up, then one
// instance for each group with a need, then needs by share, then spares by share.
func (l Ledger) divide(had []bool, now time.Time) {
	const inTurn, waiting, turnOver = 0, 1, 2
	place := map[*Entry]int{}
	for i, e := range l.Entries {
		switch e.Entitled = e.Fixed; {
		case !had[i]:
			place[e] = waiting
		case e.awaitsFirst() || now.Sub(e.Turn).Abs() < budgetTurn:
			place[e] = inTurn
		default:
			place[e] = turnOver
		}
	}
	left := l.unentitled()
	for _, e := range slices.SortedStableFunc(slices.Values(l.Entries), func(a, b *Entry) int {
		return cmp.Or(cmp.Compare(place[a], place[b]), a.Turn.Compare(b.Turn))
	}) {
		if first := min(e.Need, e.Aside+e.Step) - e.Entitled; !e.entitledToFirst() && first > 0 && first <= left {
			e.Entitled, left = e.Entitled+first, left-first
		}
	}
	l.fill(func(e *Entry) int { return e.Need })
	l.fill(func(e *Entry) int { return e.Want })
}

func (l Ledger) unentitled() int {
	return int(max(int64(l.Limit)-l.sum(func(e *Entry) int { return e.Entitled }), 0))
}

// fill raises entitlements towards a goal in proportion to the shares, in whole
// instances, as far as the limit allows.
func (l Ledger) fill(goal func(*Entry) int) {
	// At a level, each entry is due that many units for each of its shares.
	at := func(e *Entry, level float64) int {
		step := max(e.Step, 1)
		return max(e.Entitled, min(int(min(level*float64(e.Share), maxLaunch))/step*step, goal(e)))
	}
	level, tooHigh := 0.0, float64(maxLaunch)
	for range 64 {
		middle := (level + tooHigh) / 2
		if l.sum(func(e *Entry) int { return at(e, middle) }) > int64(l.Limit) {
			tooHigh = middle
		} else {
			level = middle
		}
	}
	for _, e := range l.Entries {
		e.Entitled = at(e, level)
	}
	for left := l.unentitled(); ; {
		next := func(e *Entry) int { return min(goal(e)-e.Entitled, e.Step) }
		short := slices.DeleteFunc(slices.Clone(l.Entries), func(e *Entry) bool { return next(e) <= 0 || next(e) > left })
		if len(short) == 0 {
			return
		}
		e := slices.MinFunc(short, byShareOf(func(e *Entry) int { return e.Entitled }))
		units := next(e)
		if len(short) == 1 { // It takes all that fits, in one go.
			units = max(units, min(goal(e)-e.Entitled, left/e.Step*e.Step))
		}
		e.Entitled, left = e.Entitled+units, left-units
	}
}
