package plan

import "time"

// samplePeriod is the least time between two samples.
const samplePeriod = 10 * time.Second

// Levels is a group's capacity and the demand for it.
type Levels struct {
	Desired, Ready, Pending, InUse, Demand int `json:",omitzero"`
}

// Sample is the levels as they were up to a time.
type Sample struct {
	Time time.Time
	Levels
	// LongestWait is among the sessions that started since the sample before.
	LongestWait time.Duration `json:",omitzero"`
}

// Levels returns the present levels.
func (x *Index) Levels() Levels {
	ready := x.Serving
	if x.Rules.Slots > 0 {
		ready = x.InUse + x.Available
	}
	return Levels{Desired: x.Head.Desired, Ready: ready, Pending: x.Arriving + x.Launching(), InUse: x.InUse, Demand: x.Demand()}
}

// TakeSample records the levels that a change has just ended, unless a sample
// was taken lately. So a group in which nothing changes writes none.
func (s *Step) TakeSample(ended Levels, samples Log[Sample]) {
	if s.Now.Sub(s.Head.Sampled).Abs() >= samplePeriod && s.Head.Deletion == "" {
		samples.Append(s.Now, Sample{s.Now, ended, s.Head.LongestWait})
		s.editHead(func(h *Head) { h.Sampled, h.LongestWait = s.Now, 0 })
	}
}
