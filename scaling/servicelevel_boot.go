package scaling

import "time"

const (
	maxBoot = 4 * time.Hour
	maxLead = 1 + 4*60 // minutes
)

// bootTimer measures the lead from counts alone. It takes instances to become
// ready in the order of their launch, and the newest to be cancelled first.
type bootTimer struct {
	// leads is a fading histogram: leads[i] weighs a lead of i+1 minutes.
	leads [maxLead]float64

	now int
	// booting is oldest first.
	booting []bootBatch
	fresh   bool
}

type bootBatch struct {
	slots int
	// asked is the minute of the decision, or -1 if it was not seen.
	asked int
}

// reset forgets the boots under way, after a break in observations.
func (b *bootTimer) reset() { b.booting, b.fresh = nil, true }

func (b *bootTimer) observe(elapsed, arrived, pending int) {
	asked := b.now
	if b.fresh {
		asked, b.fresh = -1, false
	}
	b.now += elapsed

	for total := arrived; arrived > 0; {
		if len(b.booting) == 0 {
			// These were launched and became ready between two observations.
			b.booting = append(b.booting, bootBatch{arrived, asked})
		}
		oldest := &b.booting[0]
		n := min(arrived, oldest.slots)
		if oldest.asked >= 0 {
			b.record(b.now-oldest.asked, float64(n)/float64(total))
		}
		if arrived, oldest.slots = arrived-n, oldest.slots-n; oldest.slots == 0 {
			b.booting = b.booting[1:]
		}
	}

	for i := range b.booting {
		batch := &b.booting[i]
		batch.slots = min(batch.slots, pending)
		if pending -= batch.slots; batch.slots == 0 {
			b.booting = b.booting[:i]
			break
		}
	}
	if pending > 0 {
		b.booting = append(b.booting, bootBatch{pending, asked})
	}
}

// record adds to the histogram. Each minute with arrivals weighs the same, so
// that one large, slow launch does not set the estimate.
func (b *bootTimer) record(lead int, weight float64) {
	const memory = 100 // minutes with arrivals
	for i := range b.leads {
		if b.leads[i] *= 1 - weight/memory; b.leads[i] < 1e-9 {
			b.leads[i] = 0
		}
	}
	b.leads[min(lead, maxLead)-1] += weight
}

func (b *bootTimer) weight() (total float64) {
	for _, w := range b.leads {
		total += w
	}
	return total
}

func (b *bootTimer) measured() bool { return b.weight() > 0 }

// lead returns the time within which most boots end. Before any has, it is the
// hint, or the wait so far if that is longer, up to three times the hint.
func (b *bootTimer) lead(hint int) int {
	const most = 0.7
	rest := most * b.weight()
	if rest == 0 {
		return clamp(b.waited(), hint, min(3*hint, maxLead))
	}
	for i, w := range b.leads {
		if rest -= w; rest <= 0 {
			return i + 1
		}
	}
	return maxLead
}

// waited returns the age of the oldest boot whose start was seen.
func (b *bootTimer) waited() int {
	for _, batch := range b.booting {
		if batch.asked >= 0 {
			return b.now - batch.asked
		}
	}
	return 0
}

// overdue reports whether a boot is taking far longer than usual.
func (b *bootTimer) overdue(lead int) bool { return b.waited() > lead+lead/2+1 }

// turnover measures how fast ready capacity leaves unasked, as when an instance
// ends with its session. Replacements that are booting count toward the desired
// capacity and serve nobody, so that much more must be asked for.
type turnover struct {
	// rate is the slots lost in a minute, for each that is in use.
	rate float64
	// lost and inUse are fading sums.
	lost, inUse float64

	ready  int
	booted int64
}

func (t *turnover) reset(o *Observation) { t.ready, t.booted = o.Ready, o.Booted }

// observe returns how many slots became ready since the last observation. Where
// the resource does not count them, only the net gain shows.
func (t *turnover) observe(o *Observation) (arrived int) {
	const keep = 1 - 1.0/60
	arrived = max(0, o.Ready-t.ready)
	if o.Booted > 0 && o.Booted >= t.booted {
		arrived = int(min(o.Booted-t.booted, maxCapacity))
	}
	lost := max(0, min(t.ready+arrived, o.Desired)-o.Ready)
	t.reset(o)

	t.lost, t.inUse = keep*t.lost+float64(lost), keep*t.inUse+float64(o.InUse)
	t.rate = min(1, t.lost/(t.inUse+1))
	return arrived
}
