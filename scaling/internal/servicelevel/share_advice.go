package servicelevel

import "github.com/fleetkit/fleetkit/backend"

// adviceLog remembers the capacity advised in recent minutes, and whether the
// pool followed it.
type adviceLog struct {
	wanted [bootBins]int
	n      int
	// lastIgnored is the value of n when advice was last seen not to be followed.
	lastIgnored int
}

func (a *adviceLog) reset()      { a.n, a.lastIgnored = 0, 0 }
func (a *adviceLog) empty() bool { return a.n == 0 }
func (a *adviceLog) last() int   { return a.wanted[(a.n-1)%len(a.wanted)] }

func (a *adviceLog) add(want int) {
	a.wanted[a.n%len(a.wanted)] = want
	a.n++
}

// followedFor reports whether the pool followed the advice of the last minutes.
func (a *adviceLog) followedFor(minutes int) bool { return a.n-a.lastIgnored >= minutes }

// shortfall returns the demand that a pool which followed the advice would not
// serve now. It would have what was wanted throughout the last lead.
func (a *adviceLog) shortfall(demand, lead int) (unserved int) {
	for i := max(0, a.n-lead); i < a.n; i++ {
		unserved = max(unserved, demand-a.wanted[i%len(a.wanted)])
	}
	return unserved
}

// turnover measures how fast ready capacity leaves unasked, as when an instance
// ends with its session. Replacements that are booting count toward the desired
// capacity and serve nobody, so that much more must be asked for.
type turnover struct {
	// lost and inUse are fading sums.
	lost, inUse float64
}

// observe takes a minute's reading, and what would be ready had nothing left.
func (t *turnover) observe(c *backend.Capacity, expected int) {
	const keep = 1 - 1.0/60
	lost := max(0, min(expected, c.Desired)-c.Ready)
	t.lost, t.inUse = keep*t.lost+float64(lost), keep*t.inUse+float64(c.InUse)
}

// rate returns the slots lost in a minute, for each that is in use.
func (t *turnover) rate() float64 { return min(1, t.lost/(t.inUse+1)) }
