package replay

import (
	"math"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/demand"
)

// jobPool is a pool that serves jobs, first come first served, and follows a
// rule as a fleet.Pool does. Times are seconds from start.
type jobPool struct {
	start     time.Time
	instances pool
	status    backend.Capacity
	history   demand.History

	// jobs is in order of arrival. The first status.Arrivals have arrived.
	jobs    []jobTimes
	started int
	// ends holds when each running job ends, latest first.
	ends []int
	// events counts the times that a job or an instance began or ended.
	events, launches int
}

type jobTimes struct{ arrival, length, began int }

func (p *jobPool) time(second int) time.Time { return p.start.Add(time.Duration(second) * time.Second) }

// next returns the next second in which the pool changes by itself.
func (p *jobPool) next() int {
	next := math.MaxInt
	if arrived := int(p.status.Arrivals); arrived < len(p.jobs) {
		next = p.jobs[arrived].arrival
	}
	if len(p.ends) > 0 {
		next = min(next, p.ends[len(p.ends)-1])
	}
	if len(p.instances.boots) > 0 {
		next = min(next, p.instances.boots[0].ready)
	}
	if idleEnds := p.history.Next(); !idleEnds.IsZero() {
		next = min(next, wholeUnits(idleEnds.Sub(p.start), time.Second))
	}
	return next
}

// step plays a second: jobs end, boots finish, jobs arrive, and jobs start.
func (p *jobPool) step(now int) {
	if now < p.next() {
		return
	}
	for len(p.ends) > 0 && p.ends[len(p.ends)-1] <= now {
		p.ends = p.ends[:len(p.ends)-1]
		p.events++
		if p.status.SingleUse {
			p.instances.ready--
		}
	}
	for s := &p.status; int(s.Arrivals) < len(p.jobs) && p.jobs[s.Arrivals].arrival <= now; s.Arrivals++ {
		p.events++
	}
	p.serve(now)
	p.follow(now)
}

// serve finishes boots, starts the jobs that fit, and updates the status.
func (p *jobPool) serve(now int) {
	s, slots := &p.status, p.instances.slots
	booted := p.instances.finishBoots(now)
	p.events += booted
	for ; p.started < int(s.Arrivals) && len(p.ends) < p.instances.ready*slots; p.started++ {
		job := &p.jobs[p.started]
		job.began = now
		i, _ := slices.BinarySearchFunc(p.ends, now+job.length, func(a, b int) int { return b - a })
		p.ends = slices.Insert(p.ends, i, now+job.length)
		p.events++
		if s.Rule.Within > 0 && time.Duration(now-job.arrival)*time.Second > s.Rule.Within {
			s.Late++
		}
	}
	s.Booted += int64(booted * slots)
	s.Ready, s.Pending = p.instances.ready*slots, p.instances.booting*slots
	s.InUse, s.Waiting = len(p.ends), int(s.Arrivals)-p.started
	s.Demand = s.InUse + s.Waiting
}

// follow applies the rule, if there is one, and launches what is missing.
func (p *jobPool) follow(now int) {
	s := &p.status
	if s.Rule == (backend.DemandRule{}) {
		p.history = demand.History{Target: s.Desired}
	} else {
		s.Desired, p.history = p.history.Follow(s.Rule, s.Demand, s.Ready+s.Pending, p.time(now))
	}
	if s.Desired > s.Ready+s.Pending {
		p.resize(now)
	}
}

// resize moves to the desired capacity. Removals wait for this call at the end
// of a second, so that no boot is cancelled and begun again within one.
func (p *jobPool) resize(now int) {
	want := max(p.status.Desired, p.status.InUse)
	if p.instances.instances(want) != p.instances.ready+p.instances.booting {
		p.launches += p.instances.resize(now, want)
		p.events++
		p.serve(now) // A boot may take no time.
	}
}

// stalled reports whether every job has arrived, nothing runs or boots, and no
// job has arrived or ended for the given seconds.
func (p *jobPool) stalled(now, seconds int) bool {
	last := p.jobs[len(p.jobs)-1].arrival
	if p.started > 0 {
		last = max(last, p.jobs[p.started-1].began+p.jobs[p.started-1].length)
	}
	return now-last > seconds && p.status.InUse == 0
}

func (p *jobPool) snapshot(now int) Second {
	s := &p.status
	return Second{Time: p.time(now), Busy: s.InUse, Waiting: s.Waiting, Idle: s.Ready - s.InUse, Booting: s.Pending}
}
