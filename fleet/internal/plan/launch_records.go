package plan

import "time"

// LaunchRecords holds the records about launching.
type LaunchRecords struct {
	Launches       Table[Launch]
	Calls          Table[Call]
	Backoffs       Table[Backoff]
	BudgetAccounts Table[Account]
}

// LaunchHistory is the part of the [Head] that is about launching.
type LaunchHistory struct {
	// Provider is the identity of the provider that has the group's instances.
	Provider string `json:",omitzero"`
	// Searched means that the search for another store's instances has begun.
	Searched bool `json:",omitzero"`
	// SlowestBoot is about the longest that a recent instance took to run.
	SlowestBoot time.Duration `json:",omitzero"`
	ReleaseRuns []ReleaseRun  `json:",omitzero"`
	FormerCosts []FormerCost  `json:",omitzero"`
	Drains      []Drain       `json:",omitzero"`
	// Moving means that a move between zones is under way.
	Moving bool `json:",omitzero"`
}

// launchIndex is the part of the [Index] that launching reads.
type launchIndex struct {
	open      map[string]*Launch
	openCalls map[string]*Call
	backoffs  map[Offering]*Backoff
	failingIn map[string]int // by zone, the offerings whose instances do not work
	accounts  map[string]*Account

	trials           map[string]*Member   // arriving, and on trial
	trialUnits       int                  // the kept capacity among them
	seenLate         map[string]time.Time // when a look-up last showed a late member booting; not stored
	uncountedNotices map[string]struct{}
	detached         int
	failingOrders    map[Action]int
	busyIn           map[string]int // by zone, the busy members that may be moved
	costs            map[costClass]int
}

func newLaunchIndex() launchIndex {
	return launchIndex{
		open: map[string]*Launch{}, openCalls: map[string]*Call{}, backoffs: map[Offering]*Backoff{}, failingIn: map[string]int{},
		accounts: map[string]*Account{}, trials: map[string]*Member{}, failingOrders: map[Action]int{}, busyIn: map[string]int{},
		costs: map[costClass]int{}, seenLate: map[string]time.Time{}, uncountedNotices: map[string]struct{}{},
	}
}

var (
	settledTimer = &timerKind{4, dueToForget, func(s *Step, k timerKey) { s.Launches.Delete(k.id) }}
	callTimer    = &timerKind{5, dueToForget, func(s *Step, k timerKey) { s.Calls.Delete(k.id) }}
	launchTimer  = &timerKind{7, dueAfterPause, func(s *Step, k timerKey) {
		l, _ := s.Launches.Get(k.id)
		l.Timer, l.Sender = Timer{}, Sender{}
		s.Launches.Put(k.id, l)
	}}
	backoffTimer = &timerKind{9, dueAfterPause, func(s *Step, k timerKey) { s.endBackoff(k.id) }}
	proofTimer   = &timerKind{10, dueAfterPause, func(s *Step, k timerKey) { s.endProof(k.id) }}
)

// OnLaunch follows a launch.
func (x *Index) OnLaunch(token string, _, now *Launch) {
	var retry, forget Timer
	delete(x.open, token)
	if now != nil && now.Settled {
		forget = now.Timer
	} else if now != nil {
		x.open[token], retry = now, now.Timer
	}
	x.arm(timerKey{kind: launchTimer, id: token}, retry)
	x.arm(timerKey{kind: settledTimer, id: token}, forget)
}

// OnCall follows a synchronous launch.
func (x *Index) OnCall(token string, _, now *Call) {
	var forget Timer
	delete(x.openCalls, token)
	if now != nil && now.Done() {
		forget = now.Expiry
	} else if now != nil {
		x.openCalls[token] = now
	}
	x.arm(timerKey{kind: callTimer, id: token}, forget)
}

// OnBackoff follows a backoff.
func (x *Index) OnBackoff(key string, was, now *Backoff) {
	tally := func(b *Backoff, sign int) {
		if b.Failing && !b.reclaimed() {
			addCount(x.failingIn, b.Zone, sign)
		}
	}
	if was != nil {
		delete(x.backoffs, was.Offering)
		tally(was, -1)
	}
	if now != nil {
		x.backoffs[now.Offering] = now
		tally(now, 1)
	}
	x.arm(timerKey{kind: backoffTimer, id: key}, orZero(now).Timer)
	x.arm(timerKey{kind: proofTimer, id: key}, orZero(now).Proof)
}
