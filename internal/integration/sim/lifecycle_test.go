package sim_test

import (
	"context"
	"time"
)

// processes returns those that are alive, even if paused.
func (s *sim) processes() (alive []*process) {
	for _, h := range s.hosts {
		if h.process != nil {
			alive = append(alive, h.process)
		}
	}
	return alive
}

func (s *sim) crash(p *process, where string) {
	s.note("FAULT %s crashes %s", p.name, where)
	s.crashes++
	s.bury(p)
}

// shutDown ends a process's context while it can still reach everything. Once
// its work has unwound, Run under that context does the handover and no more.
func (s *sim) shutDown(p *process, where string) {
	if p.resumed != nil || p.work.Err() != nil {
		return
	}
	s.note("FAULT %s is shut down %s", p.name, where)
	p.stop()
	if s.running {
		return
	}
	s.world.Go(s.ctx, func(ctx context.Context) {
		for s.sleep(within(p.life, ctx), time.Second) && p.executing > 0 {
		}
		for _, run := range p.runs() {
			if p.dead() {
				return
			}
			if err := run(within(p.work, ctx)); err != nil {
				s.fail(6, "%s could not shut down: %v", p.name, err)
			}
		}
		if !p.dead() {
			s.note("%s exits", p.name)
			s.bury(p)
		}
	})
}

func (p *process) runs() []func(context.Context) error {
	return []func(context.Context) error{p.scaler.Run, p.rollouts.Run, p.setup.Run, p.fleet.Run}
}

// run calls each manager's Run, and ends the process when all have returned.
func (p *process) run() {
	s, left := p.sim, len(p.runs())
	for _, run := range p.runs() {
		s.world.Go(s.ctx, func(ctx context.Context) {
			if err := run(within(p.work, ctx)); err != nil {
				s.fail(6, "%s could not run: %v", p.name, err)
			}
			left--
			if left == 0 && !p.dead() {
				s.note("%s exits", p.name)
				s.bury(p)
			}
		})
	}
}

func (s *sim) bury(p *process) {
	p.kill()
	s.disruptions++
	s.fallen = append(s.fallen, p)
	p.host.process, p.host.upAt = nil, time.Now().Add(pick(s.dice, 0, 0, 5*time.Second, 20*time.Second, 80*time.Second))
}

func (s *sim) pause(p *process, where string) {
	if p.resumed == nil && p.work.Err() == nil {
		d := pick(s.dice, 3*time.Second, 20*time.Second, 45*time.Second, 170*time.Second)
		s.disruptions++
		s.note("FAULT %s is paused for %v %s", p.name, d, where)
		p.resumed, p.resumeAt = make(chan struct{}), time.Now().Add(d)
	}
}

// tend restarts or resumes a host's process, if it is time.
func (s *sim) tend(h *host) {
	now := time.Now()
	switch p := h.process; {
	case p == nil && (!s.stormy || !now.Before(h.upAt)):
		h.process = s.newProcess(h, false)
		s.note("%s starts", h.process.name)
		if s.running {
			h.process.run()
		}
	case p != nil && p.resumed != nil && (!s.stormy || !now.Before(p.resumeAt)):
		s.note("%s resumes", p.name)
		close(p.resumed)
		p.resumed = nil
	}
}
