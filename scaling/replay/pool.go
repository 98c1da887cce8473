package replay

import "time"

// pool is the simulated instances, each of slots sessions. Its times are in
// minutes or in seconds.
type pool struct {
	slots, boot    int
	ready, booting int
	// boots is oldest first.
	boots []bootBatch
}

type bootBatch struct{ ready, instances int }

// wholeUnits returns a duration in whole units, rounded up.
func wholeUnits(d, unit time.Duration) int { return int((d + unit - 1) / unit) }

func (p *pool) instances(sessions int) int { return (sessions + p.slots - 1) / p.slots }

// finishBoots returns how many instances have become ready.
func (p *pool) finishBoots(now int) (finished int) {
	for ; len(p.boots) > 0 && p.boots[0].ready <= now; p.boots = p.boots[1:] {
		finished += p.boots[0].instances
	}
	p.ready, p.booting = p.ready+finished, p.booting-finished
	return finished
}

// resize moves to enough instances for the sessions, and returns how many it
// launched. It cancels the newest boots before it removes a ready instance.
func (p *pool) resize(now, sessions int) (launched int) {
	surplus := p.ready + p.booting - p.instances(sessions)
	if surplus < 0 {
		p.boots = append(p.boots, bootBatch{now + p.boot, -surplus})
		p.booting -= surplus
		return -surplus
	}
	for surplus > 0 && len(p.boots) > 0 {
		newest := &p.boots[len(p.boots)-1]
		cancelled := min(surplus, newest.instances)
		newest.instances, p.booting, surplus = newest.instances-cancelled, p.booting-cancelled, surplus-cancelled
		if newest.instances == 0 {
			p.boots = p.boots[:len(p.boots)-1]
		}
	}
	p.ready -= surplus
	return 0
}
