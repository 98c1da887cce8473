package servicelevel

import (
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

const bootBins = 1 + 4*60

// The histograms of boot times, both of which reach past [MaxBoot].
var (
	bootMinutes = newBins(1, bootBins, 1)
	bootSeconds = newBins(1, bootBins, 1.034)
)

// bootTimer measures boot times from counts alone, in minutes or in seconds. It
// takes instances to become ready in the order of their launch, and the newest
// to be cancelled first.
type bootTimer struct {
	bins bins
	// hint is the time to assume until one is measured.
	hint int
	// weights is a fading histogram. It is stored.
	weights [bootBins]float64
	// usual is the time within which most boots end, or zero if not yet worked out.
	usual int

	// booting is oldest first.
	booting []bootBatch
	// ready and booted are the resource's counts at the last reading.
	ready  int
	booted int64
}

type bootBatch struct {
	slots int
	// launched is the time of the launch, or unseen.
	launched int
}

const unseen = -1

// restart forgets the boots under way, after a break in readings.
func (b *bootTimer) restart(c *backend.Capacity) {
	b.booting, b.ready, b.booted = []bootBatch{{c.Pending, unseen}}, c.Ready, c.Booted
}

// observe takes a reading, and returns how many slots became ready since the
// last. Where the resource does not count them, only the net gain shows. Slots
// that appeared are dated launched, and those that became ready are dated ready.
func (b *bootTimer) observe(c *backend.Capacity, launched, ready int) (finished int) {
	finished = max(0, c.Ready-b.ready)
	if c.Booted > 0 && c.Booted >= b.booted {
		finished = int(min(c.Booted-b.booted, units.Max))
	}
	b.ready, b.booted = c.Ready, c.Booted

	for left := finished; left > 0; {
		if len(b.booting) == 0 {
			// These were launched and became ready between two readings.
			b.booting = append(b.booting, bootBatch{left, launched})
		}
		oldest := &b.booting[0]
		n := min(left, oldest.slots)
		if oldest.launched != unseen && n > 0 {
			b.record(ready-oldest.launched, float64(n)/float64(finished))
		}
		left -= n
		oldest.slots -= n
		if oldest.slots == 0 {
			b.booting = b.booting[1:]
		}
	}

	pending := c.Pending
	for i := range b.booting {
		batch := &b.booting[i]
		batch.slots = min(batch.slots, pending)
		pending -= batch.slots
		if batch.slots == 0 {
			b.booting = b.booting[:i]
			break
		}
	}
	if pending > 0 {
		b.booting = append(b.booting, bootBatch{pending, launched})
	}
	return finished
}

// record adds to the histogram. Each reading with finished boots weighs the
// same, so that one large, slow launch does not set the estimate.
func (b *bootTimer) record(boot int, weight float64) {
	const memory = 100 // readings with finished boots
	for i, w := range b.weights {
		if w < 1e-9 {
			w = 0
		}
		b.weights[i] = w * (1 - weight/memory)
	}
	b.weights[b.bins.of(boot)] += weight
	b.usual = 0
}

// quantile returns the time within which a share of boots end, or zero if none
// has been measured.
func (b *bootTimer) quantile(share float64) int {
	var rest float64
	for _, w := range b.weights {
		rest += share * w
	}
	if rest == 0 {
		return 0
	}
	for i, w := range b.weights {
		rest -= w
		if rest <= 0 {
			return b.bins[i]
		}
	}
	return b.bins[bootBins-1]
}

// estimate returns the time within which 70% of boots end. Before any has, it
// is the hint, or the wait so far if that is longer, up to three times the hint.
func (b *bootTimer) estimate(now int) int {
	if b.usual == 0 {
		b.usual = b.quantile(0.7)
	}
	if b.usual == 0 {
		return units.Clamp(b.waited(now), b.hint, min(3*b.hint, b.bins[bootBins-1]))
	}
	return b.usual
}

// source says where the last estimate came from.
func (b *bootTimer) source() string {
	if b.usual == 0 {
		return "assumed"
	}
	return "measured"
}

// waited returns the age of the oldest boot whose start was seen.
func (b *bootTimer) waited(now int) int {
	for _, batch := range b.booting {
		if batch.launched != unseen {
			return now - batch.launched
		}
	}
	return 0
}

// overdue reports whether a boot is taking far longer than usual.
func (b *bootTimer) overdue(now, usual int) bool { return b.waited(now) > usual+usual/2+1 }
