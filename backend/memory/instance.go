package memory

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// retention is how long terminated instances, and past states, are remembered.
const retention = time.Hour

type instance struct {
	backend.Instance
	seq      int
	identity string
	past     []transition // oldest first; the last is the present state
	moves    int
	noticed  bool
	expired  bool
}

type transition struct {
	at time.Time
	to backend.InstanceState
}

func (in *instance) place() typeInZone { return typeInZone{in.Type, in.Zone} }

// subject describes the instance for matching faults.
func (in *instance) subject() *Call {
	return &Call{Subjects: []string{in.Type}, Zone: in.Zone, Market: in.Market}
}

// asOf returns the instance as it was at time t, if it existed.
func (in *instance) asOf(t time.Time) (backend.Instance, bool) {
	for _, tr := range slices.Backward(in.past) {
		if !tr.at.After(t) {
			seen := in.Instance
			seen.State = tr.to
			return seen, !in.expired
		}
	}
	return backend.Instance{}, false
}

// create adds an instance and begins to boot it.
func (c *Compute) create(req *backend.LaunchRequest, zone, typeName string) *instance {
	c.launched++
	n := c.launched
	in := &instance{seq: n, identity: c.identity, Instance: backend.Instance{
		ID: fmt.Sprintf("i-%06d", n), Zone: zone, Subnet: req.Subnet, Type: typeName, Market: req.Market, Tags: req.Tags,
		// An address from the range reserved for documentation reaches nothing.
		Address: netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, 12: byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)}).String(),
	}}
	c.byID[in.ID] = in
	c.all.add(in)
	c.indexTags(in)
	c.live++
	c.peak = max(c.peak, c.live)
	c.boot(in)
	return in
}

func (c *Compute) boot(in *instance) {
	c.move(in, backend.Booting)
	if len(c.w.faults) > 0 && c.w.strike(neverBoot, in.subject()) != nil {
		return
	}
	d := c.w.cfg.BootTime
	if f := c.w.cfg.BootTimeFunc; f != nil {
		d = f(in.Instance)
	}
	moves := in.moves
	c.schedule(c.w.now.Add(d), func() {
		if in.moves == moves {
			c.run(in)
		}
	})
}

// run ends a boot, and arranges any early end that a fault calls for.
func (c *Compute) run(in *instance) {
	c.move(in, backend.Running)
	if len(c.w.faults) == 0 {
		return
	}
	moves := in.moves
	if f := c.w.strike(powerOffEarly, in.subject()); f != nil {
		c.schedule(c.w.now.Add(f.span), func() {
			if in.moves == moves {
				c.move(in, backend.Stopped)
			}
		})
	}
	if f := c.w.strike(reclaimEarly, in.subject()); f != nil {
		c.schedule(c.w.now.Add(f.span), func() { c.reclaim(in, f.notice) })
	}
}

func (c *Compute) reclaim(in *instance, notice time.Duration) {
	if in.State == backend.Terminated || in.noticed {
		return
	}
	at := c.w.now.Add(notice)
	in.noticed = true
	c.notices = append(c.notices, backend.Interruption{ID: in.ID, At: at})
	c.schedule(at, func() { c.move(in, backend.Terminated) })
}

func (c *Compute) moveAll(instances []*instance, to backend.InstanceState) {
	for _, in := range instances {
		c.move(in, to)
	}
}

// move is the only place where an instance changes state.
func (c *Compute) move(in *instance, to backend.InstanceState) {
	if in.State == to || in.State == backend.Terminated {
		return
	}
	change := load(to) - load(in.State)
	c.inUse[in.place()] += change
	c.active += change

	now := c.w.now
	for len(in.past) > 1 && now.Sub(in.past[1].at) > retention {
		in.past = in.past[1:]
	}
	in.State, in.past = to, append(in.past, transition{now, to})
	in.moves++
	c.announce(in.ID)

	if to == backend.Terminated {
		c.live--
		if in.noticed {
			c.notices = slices.DeleteFunc(c.notices, func(n backend.Interruption) bool { return n.ID == in.ID })
		}
		c.w.at(now.Add(retention), func() { c.expire(in) })
	}
}

// load is the capacity that an instance takes up in a state.
func load(s backend.InstanceState) int {
	if s == backend.Booting || s == backend.Running {
		return 1
	}
	return 0
}

func (c *Compute) expire(in *instance) {
	in.expired = true
	delete(c.byID, in.ID)
	delete(c.impaired, in.ID)
	c.all.noteExpiry()
	for k, v := range in.Tags {
		c.byTag[tag{k, v}].noteExpiry()
		c.dropIfEmpty(tag{k, v})
	}
}

// lookup returns the known instances among ids, once each, oldest first.
func (c *Compute) lookup(ids []string) []*instance {
	found := make([]*instance, 0, len(ids))
	for _, id := range ids {
		if in := c.byID[id]; in != nil {
			found = append(found, in)
		}
	}
	slices.SortFunc(found, bySeq)
	return slices.Compact(found)
}

// candidates returns a short list, oldest first, that holds every match.
func (c *Compute) candidates(tags map[string]string, ids []string) []*instance {
	if len(ids) > 0 {
		return c.lookup(ids)
	}
	shortest := c.all.instances
	for k, v := range tags {
		b := c.byTag[tag{k, v}]
		if b == nil {
			return nil
		}
		if len(b.instances) < len(shortest) {
			shortest = b.instances
		}
	}
	return shortest
}
