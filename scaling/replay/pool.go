package replay

// pool is the simulated pool. It counts instances, each of slots sessions.
type pool struct {
	slots, boot    int
	ready, booting int
	// arriving[t%len] is how many instances start to serve in minute t.
	arriving []int
}

func newPool(slots, boot, sessions int) *pool {
	p := &pool{slots: slots, boot: boot, arriving: make([]int, boot+2)}
	p.ready = p.instances(sessions)
	return p
}

func (p *pool) instances(sessions int) int { return (sessions + p.slots - 1) / p.slots }

// begin starts minute t.
func (p *pool) begin(t int) {
	arrived := &p.arriving[t%len(p.arriving)]
	p.ready, p.booting, *arrived = p.ready+*arrived, p.booting-*arrived, 0
}

// resize ends minute t by moving toward the given number of sessions, and
// returns how many instances it launched.
func (p *pool) resize(t, sessions int) (launched int) {
	surplus := p.ready + p.booting - p.instances(sessions)
	if surplus < 0 {
		p.arriving[(t+p.boot+1)%len(p.arriving)] -= surplus
		p.booting -= surplus
		return -surplus
	}
	for k := t + p.boot; k > t && surplus > 0 && p.booting > 0; k-- {
		boots := &p.arriving[k%len(p.arriving)]
		cancelled := min(surplus, *boots)
		*boots, p.booting, surplus = *boots-cancelled, p.booting-cancelled, surplus-cancelled
	}
	p.ready -= surplus
	return 0
}
