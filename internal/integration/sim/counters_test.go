package sim_test

import (
	"context"
	"errors"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
)

// The scaled resources, besides the pool.
const (
	workers = "workers" // tracks the depth of a queue
	ramp    = "ramp"    // grows by one for each cooldown that an alarm fires
	daytime = "daytime" // has its minimum raised on schedule
)

const (
	rampCooldown = 150 * time.Second
	// recent is how old the newest sample behind a scale-in may be: two
	// minutes at the decision's tick, which may run up to a minute late.
	recent = 3 * time.Minute
)

var depth, pressure = backend.Metric{Name: "depth"}, backend.Metric{Name: "pressure"}

// counters is what the simulation knows of the scaled counts.
type counters struct {
	counter map[string]*memory.Counter
	// ramped is the call that last grew the ramp.
	ramped span
}

func (s *sim) setUpCounters() {
	s.counter = map[string]*memory.Counter{}
	for name, desired := range map[string]int{workers: 8, ramp: 1, daytime: 1} {
		s.counter[name] = s.world.Resources.Put(name, desired)
	}
	s.gauge(depth, 30)
	s.gauge(pressure, 100)
}

func (s *sim) gauge(metric backend.Metric, value float64) {
	s.note("%s is %v", metric.Name, value)
	s.world.Metrics.Generate(metric, 20*time.Second, func(time.Time) float64 { return value })
}

// metrics is one process's way to the metrics, which it sees on its own clock.
type metrics struct{ p *process }

func (m metrics) Samples(ctx context.Context, metric backend.Metric, from, to time.Time) ([]backend.Sample, error) {
	p, offset := m.p, m.p.host.offset()
	if metric.Name == depth.Name {
		p.sampled = to.Add(-offset)
	}
	return reach(ctx, p, "samples", func() ([]backend.Sample, error) {
		samples, err := p.sim.world.Metrics.Samples(ctx, metric, from.Add(-offset), to.Add(-offset))
		for i := range samples {
			if metric.Name == depth.Name && samples[i].Time.After(p.newest) {
				p.newest = samples[i].Time
			}
			samples[i].Time = samples[i].Time.Add(offset)
		}
		return samples, err
	})
}

// resources is one process's way to what it scales.
type resources struct{ p *process }

func (r resources) Scalable(ctx context.Context, name string) (backend.Scalable, error) {
	if name == pool {
		return r.p.fleet.Scalable(ctx, name)
	}
	return scalable{r.p, name}, nil
}

type scalable struct {
	p    *process
	name string
}

func (c scalable) Capacity(ctx context.Context) (backend.Capacity, error) {
	return reach(ctx, c.p, "capacity", func() (backend.Capacity, error) { return c.p.sim.counter[c.name].Capacity(ctx) })
}

func (c scalable) SetCapacity(ctx context.Context, from, to int) error {
	p, s, asked := c.p, c.p.sim, time.Now()
	if age := p.sampled.Sub(p.newest); c.name == workers && to < from && age > recent {
		s.fail(4, "%s shrinks %s from %d to %d on a sample that is %v old", p.name, c.name, from, to, age)
	}
	return p.do(ctx, "set-capacity", func() error {
		counter := s.counter[c.name]
		before := counter.Desired()
		err := counter.SetCapacity(ctx, from, to)
		s.note("%s sets %s from %d to %d: %v", p.name, c.name, from, to, err)
		s.stirs("change of", c.name)
		// A call that was held up and failed did nothing, whatever another did meanwhile.
		if c.name == ramp && before == from && counter.Desired() == to && (err == nil || errors.Is(err, memory.ErrNoReply)) {
			s.checkCooldown(asked)
		}
		return err
	})
}

// checkCooldown judges a change of the ramp. A cooldown is a stored time, which
// a clock set forward cuts short, and it counts from the minute's tick, however
// late that ran. A change that was held up on its way may land after a manager
// has seen that it did not, and started none.
func (s *sim) checkCooldown(asked time.Time) {
	last := s.ramped
	s.ramped = span{asked, time.Now()}
	if gap := time.Since(last.from); s.stands(last) && !s.jumped && last.to.Equal(last.from) && gap < rampCooldown-time.Minute {
		s.fail(5, "%s grew twice in %v, within its cooldown of %v", ramp, gap, rampCooldown)
	}
}
