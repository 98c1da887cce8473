package forecast

import "math"

// Learned is what a [Model] keeps across a restart. Its size is fixed, so
// encoding/binary can write it.
type Learned struct {
	// Minute numbers the last observation, and Seen counts them.
	Minute, Seen int64
	Recent       recent
	History      history
	Learners     [len(horizons)]learner
}

// Model forecasts one series. The zero value has seen nothing. To restore one,
// set Learned in a zero value.
type Model struct {
	Learned

	like    similar
	inputs  inputs
	outlook Outlook
	// open holds, for each horizon, a ring of the predictions not yet due.
	open [len(horizons)][]prediction
}

// Observe takes the demand in a minute, which comes the given number of
// minutes, at least one, after the last. The outlook is valid until the next call.
func (m *Model) Observe(elapsed int64, demand int) *Outlook {
	x, minute := float64(demand), m.Minute+elapsed
	switch {
	case m.Seen == 0:
		minute = day // so that looking back never gives a negative index
		m.begin(minute, x)
	case elapsed > 1:
		m.History.skip(m.Minute, minute)
		m.Recent.resume(x, elapsed-1)
	}
	m.Minute = minute

	miss := m.Recent.Errors[1]
	for i, ahead := range horizons {
		if p := m.slot(i); p.due == minute {
			m.Learners[i].learn(p, x, ahead, m.Seen)
			if ahead == 1 {
				miss = math.Abs(x - p.Mean)
			}
		}
	}
	m.Recent.observe(minute, m.Seen, x, miss)
	m.History.observe(minute, x, miss)
	m.like.advance(&m.History, minute, m.Recent.Errors[3])
	m.inputs.read(&m.Recent, &m.like, minute)

	refitEvery := int64(hour)
	if m.Seen < day/2 {
		refitEvery = block
	}
	for i, ahead := range horizons {
		if m.Seen%refitEvery == 0 {
			m.Learners[i].refit(refitEvery)
		}
		m.outlook[i] = m.Learners[i].predict(m.slot(i), &m.inputs, ahead, m.Seen)
	}
	m.Seen++
	return &m.outlook
}

// begin sets what is assumed before anything is known: that sessions come and
// go independently, and that demand may drift by a percent a minute.
func (m *Model) begin(minute int64, demand float64) {
	m.History.First, m.Recent.Demand = minute, demand
	noise := math.Sqrt(demand+1)/2 + demand/100
	for i := range m.Recent.Errors {
		m.Recent.Errors[i] = noise
	}
	for i := range m.Learners {
		m.Learners[i].Missed = [...]float64{noise, noise}
	}
}

// slot returns the place of horizon i's prediction that is due now, which is
// also the place for the one made now.
func (m *Model) slot(i int) *prediction {
	if m.open[i] == nil {
		m.open[i] = make([]prediction, horizons[i])
	}
	return &m.open[i][m.Minute%int64(horizons[i])]
}
