package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fleetkit/fleetkit/backend"
)

// LaunchRecords holds the records about launching.
type LaunchRecords struct {
	Launches Table[Launch]
	Calls    Table[Call]
	Backoffs Table[Backoff]
}

// LaunchHistory is the part of the [Head] that is about launching.
type LaunchHistory struct {
	// Failures counts the instances in a row that failed to become ready.
	Failures int `json:",omitzero"`
	// Probes counts the single launches made since that became too many.
	Probes    int   `json:",omitzero"`
	NextProbe Timer `json:",omitzero"`

	// Moving means that a move between zones is under way.
	Moving bool `json:",omitzero"`
}

// Offering is one type in one zone and market.
type Offering struct {
	Zone   string `json:",omitzero"`
	Market backend.Market
	Type   string `json:",omitzero"`
}

// Backoff remembers that an offering failed.
type Backoff struct {
	Offering
	Count  int
	Reason string
	// Waiting means that Timer is the pause before the next attempt. After
	// that, it says when to forget the failure.
	Waiting bool `json:",omitzero"`
	Timer   Timer
}

// launchIndex is the part of the [Index] that follows the [LaunchRecords].
type launchIndex struct {
	open      map[string]*Launch
	openCalls map[string]*Call
	backoffs  map[Offering]*Backoff
}

func newLaunchIndex() launchIndex {
	return launchIndex{open: map[string]*Launch{}, openCalls: map[string]*Call{}, backoffs: map[Offering]*Backoff{}}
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
	probeTimer   = &timerKind{10, dueAfterPause, func(s *Step, _ timerKey) {
		s.editHead(func(h *Head) { h.NextProbe = Timer{} })
	}}
)

// armLaunchTimers follows the timers in the [LaunchHistory].
func (x *Index) armLaunchTimers() { x.arm(timerKey{kind: probeTimer}, x.Head.NextProbe) }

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
	if was != nil {
		delete(x.backoffs, was.Offering)
	}
	if now != nil {
		x.backoffs[now.Offering] = now
	}
	x.arm(timerKey{kind: backoffTimer, id: key}, orZero(now).Timer)
}

// Avoided returns the offerings that launches are avoiding.
func (x *Index) Avoided() []*Backoff {
	all := slices.SortedFunc(maps.Values(x.backoffs), func(a, b *Backoff) int { return cmp.Compare(a.key(), b.key()) })
	return slices.DeleteFunc(all, func(b *Backoff) bool { return !b.Waiting })
}
