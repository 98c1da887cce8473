package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/times"
)

const (
	// The pause after a failure doubles from firstBackoff. longestBackoff also
	// limits every pause while the group has nowhere else to launch.
	firstBackoff, longestBackoff = 10 * time.Second, 5 * time.Minute
	// urgentBackoff replaces that limit while sessions wait. It allows just under
	// 30 attempts an hour.
	urgentBackoff = 125 * time.Second
	// How long a record outlives its pause, if nothing more is learned.
	backoffMemory, failingMemory = 15 * time.Minute, time.Hour
	// lastingRefusals in a row take over a minute, and are worth an alert.
	lastingRefusals = 4
)

// Offering is one type in one zone and market.
type Offering struct {
	Zone   string `json:",omitzero"`
	Market backend.Market
	Type   string `json:",omitzero"`
}

func (o Offering) key() string { return fmt.Sprintf("%q%s%q", o.Zone, o.Market, o.Type) }

// Backoff holds the evidence against one offering. Without a record an offering
// is launched freely. While it is Waiting nothing is launched, and while it is
// Failing only trials are.
type Backoff struct {
	Offering
	// Reason, Kind and Updated describe the latest failure.
	Reason  string
	Kind    string    `json:",omitzero"`
	Updated time.Time `json:",omitzero"`
	// Waiting means that Timer is the pause before the next attempt. After
	// that, it says when to forget the record.
	Waiting bool `json:",omitzero"`
	Timer   Timer

	// Count is how many requests in a row the provider refused.
	Count int
	// QuotaLevel is [Env.QuotaLevel] at a refusal for lack of capacity. Below it
	// our own terminations may have made room. Quota means that the provider
	// blamed the account's limit.
	QuotaLevel int  `json:",omitzero"`
	Quota      bool `json:",omitzero"`

	// Failures counts the instances that failed since Since, less successes.
	Failures int       `json:",omitzero"`
	Since    time.Time `json:",omitzero"`
	// Lifetime is the longest that one of them had been in service, if any was.
	Lifetime time.Duration `json:",omitzero"`
	Failing  bool          `json:",omitzero"`
	Trials   int           `json:",omitzero"`
	// Candidate is a member that counts as a success if it lasts until Proof.
	Candidate string `json:",omitzero"`
	Proof     Timer  `json:",omitzero"`
}

func (s *Step) backoff(o Offering) Backoff {
	b := orZero(s.backoffs[o])
	b.Offering = o
	return b
}

// putBackoff stores a record, to be forgotten in time unless it is waiting.
func (s *Step) putBackoff(b Backoff) {
	switch {
	case b.Waiting:
	case b.Failing:
		b.Timer = s.after(failingMemory)
	default:
		b.Timer = s.after(b.window())
	}
	s.Backoffs.Put(b.key(), b)
}

// noteRefusal pauses an offering that the provider did not supply. Sent is the
// quota level at which it was asked, with what it did supply.
func (s *Step) noteRefusal(o Offering, f Failure, sent int, partial bool) {
	b := s.backoff(o)
	b.Reason, b.Kind, b.Quota, b.Updated = f.Message, f.Kind, f.Quota, s.Now
	switch {
	case f.Kind != noCapacity:
		b.QuotaLevel = 0
	case b.Waiting && !partial:
		b.QuotaLevel = sent // The next early attempt needs a lower level still.
	default:
		b.QuotaLevel = max(sent, s.QuotaLevel)
	}
	if partial {
		b.Count, b.Waiting = 0, b.Waiting && b.Failing
	}
	if !b.Waiting {
		b.Count++
		b.Waiting, b.Timer = true, s.pause(firstBackoff, longestBackoff, b.Count)
	}
	// A spot type that is waiting for its trial is still launched as a last resort,
	// until it is refused.
	b.Count = max(b.Count, 1)
	s.putBackoff(b)
}

func (s *Step) noteRefusedStart(m *Member, problem string) {
	s.noteRefusal(s.offeringOf(m), Failure{Message: problem}, 0, false)
}

// noteSupplied forgets the refusals of an offering that has filled a request.
func (s *Step) noteSupplied(o Offering) {
	b := s.backoff(o)
	if b.Count == 0 && b.QuotaLevel == 0 {
		return
	}
	b.Count, b.QuotaLevel, b.Quota, b.Waiting = 0, 0, false, b.Waiting && b.Failing
	s.putOrForget(b)
}

// putOrForget drops a record that no longer says anything. Where other offerings
// of the zone are failing, an empty one says that this one works.
func (s *Step) putOrForget(b Backoff) {
	if b.Count+b.Failures == 0 && !b.Failing && !s.zoneFailing(b.Zone) {
		s.Backoffs.Delete(b.key())
	} else {
		s.putBackoff(b)
	}
}

func (s *Step) endBackoff(key string) {
	b, _ := s.Backoffs.Get(key)
	if !b.Waiting && b.Candidate == "" {
		s.Backoffs.Delete(key)
		return
	}
	b.Waiting = false
	s.putBackoff(b)
}

// shortenPauses limits the pauses of a group that has nowhere to launch.
func (s *Step) shortenPauses() {
	limit, atQuota := longestBackoff, s.atQuota()
	if s.Wanted() {
		limit = urgentBackoff
	}
	for _, held := range s.Avoided() {
		if b := *held; b.Waiting && b.Timer.Period > limit && (!atQuota || !b.Failing) {
			b.Timer = Timer{At: b.Timer.At.Add(limit - b.Timer.Period), Period: limit}
			b.Waiting = b.Timer.At.After(s.Now)
			s.putBackoff(b)
		}
	}
}

// atQuota reports whether the account's limit is what holds launches back.
func (x *Index) atQuota() bool {
	for _, b := range x.backoffs {
		if b.Quota {
			return true
		}
	}
	return false
}

func (s *Step) forgetBackoffs() {
	for _, o := range slices.Collect(maps.Keys(s.backoffs)) {
		s.Backoffs.Delete(o.key())
	}
}

// forgetFailures discards what is known about instances that are no longer made.
func (s *Step) forgetFailures() {
	s.forgetBackoffs()
	s.editHead(func(h *Head) { h.SlowestBoot, h.ReleaseRuns = 0, nil })
}

// RetryLaunches has the group launch now as if nothing had failed.
func (s *Step) RetryLaunches() {
	s.forgetBackoffs()
	for _, token := range slices.Sorted(maps.Keys(s.open)) {
		if l := *s.open[token]; l.Sender == (Sender{}) && !l.Searching {
			l.Timer = Timer{}
			s.Launches.Put(token, l)
		}
	}
	s.Note("Retrying launches", "a caller asked to try now", "")
}

// Avoided returns the offerings that launches are avoiding.
func (x *Index) Avoided() (avoided []*Backoff) {
	for _, b := range x.backoffs {
		if b.Waiting || b.Failing {
			avoided = append(avoided, b)
		}
	}
	slices.SortFunc(avoided, func(a, b *Backoff) int {
		return cmp.Or(cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.Market, b.Market), cmp.Compare(a.Type, b.Type))
	})
	return avoided
}

// Obstacle returns the latest reason that launches are failing, if they are, and
// when the next attempt is due, which is zero while one is being made.
func (x *Index) Obstacle() (reason string, next time.Time) {
	if len(x.backoffs)+len(x.open) == 0 {
		return "", time.Time{}
	}
	var latest time.Time
	for _, b := range x.Avoided() {
		if !b.Updated.Before(latest) {
			reason, latest = b.Reason, b.Updated
		}
		if b.Waiting {
			next = times.Earliest(next, b.Timer.At)
		}
	}
	for _, token := range slices.Sorted(maps.Keys(x.open)) {
		if l := x.open[token]; l.Problem != "" {
			reason, next = l.Problem, times.Earliest(next, l.Timer.At)
		}
	}
	return reason, next
}

// LastingFailures returns, by zone, why an offering there keeps failing.
func (x *Index) LastingFailures() map[string]error {
	if len(x.backoffs) == 0 || x.Head.Deletion != "" {
		return nil
	}
	first := map[string]*Backoff{}
	for _, b := range x.backoffs {
		lasting := b.Failing || b.Count >= lastingRefusals
		if other := first[b.Zone]; lasting && x.usesZone(b.Zone) && (other == nil || b.key() < other.key()) {
			first[b.Zone] = b
		}
	}
	byZone := map[string]error{}
	for zone, b := range first {
		byZone[zone] = Failure{Kind: b.Kind, Quota: b.Quota, Message: b.Reason}.Err()
	}
	return byZone
}
