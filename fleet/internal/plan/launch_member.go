package plan

// LaunchState is the part of a [Member] that is about its launch.
type LaunchState struct {
	// Trial means that the group does not count on it to become ready, because
	// it is late or others like it have failed.
	Trial bool `json:",omitzero"`
	// Late means that it was still booting long after others had run.
	Late bool `json:",omitzero"`
	// Promoted means that it is coming from the warm pool, which is quicker than a boot.
	Promoted bool `json:",omitzero"`
	// NoticeCounted means that its interruption notice is part of the evidence.
	NoticeCounted bool `json:",omitzero"`
}

// followMember keeps the parts of the index that launching reads.
func (x *Index) followMember(was, now *Member) {
	if was != nil {
		x.tallyLaunching(was, -1)
		delete(x.trials, was.ID)
		delete(x.uncountedNotices, was.ID)
		if now == nil || now.State != Pending {
			delete(x.seenLate, was.ID)
		}
	}
	if now != nil {
		x.tallyLaunching(now, 1)
		if now.Trial && now.arriving() {
			x.trials[now.ID] = now
		}
		if now.Noticed && !now.NoticeCounted && now.State == InService {
			x.uncountedNotices[now.ID] = struct{}{}
		}
	}
}

func (x *Index) tallyLaunching(m *Member, sign int) {
	if m.Trial && m.arriving() && m.kept() {
		x.trialUnits += sign * m.Weight
	}
	if m.Order.Problem != "" {
		addCount(x.failingOrders, m.Order.Action, sign)
	}
	if m.drainsBusy() {
		addCount(x.busyIn, m.Zone, sign)
	}
	if m.Present() {
		addCount(x.costs, costClass{m.Type, m.Template.Digest, m.claim()}, sign)
	}
	if m.State == Detached {
		x.detached += sign
	}
}

func addCount[K comparable](counts map[K]int, key K, n int) {
	counts[key] += n
	if counts[key] == 0 {
		delete(counts, key)
	}
}

// OnTrial reports whether any member is.
func (x *Index) OnTrial() bool { return len(x.trials) > 0 }

// OrderFailing reports whether an action has failed for a member that still needs it.
func (x *Index) OrderFailing(action Action) bool { return x.failingOrders[action] > 0 }

// ByZone divides the IDs of members, lost ones too, by zone, and drops any others.
func (x *Index) ByZone(ids []string) map[string][]string {
	if len(ids) == 0 {
		return nil
	}
	byZone := map[string][]string{}
	for _, id := range ids {
		if m := x.members[id]; m != nil {
			byZone[m.Location()] = append(byZone[m.Location()], id)
		}
	}
	return byZone
}

// runningUse is what a running instance adds to [Env.QuotaLevel].
const runningUse = 2

// QuotaUse returns the member's part in [Env.QuotaLevel]. It falls once when the
// provider accepts its end and again when that is confirmed, because providers
// free their quota at either.
func (m *Member) QuotaUse() int {
	switch {
	case m == nil, !m.Present(), m.Parked && m.prepared():
		return 0
	case m.Order.Accepted && m.Order.Action != Start:
		return runningUse / 2
	default:
		return runningUse
	}
}
