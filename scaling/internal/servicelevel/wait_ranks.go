package servicelevel

import "math"

// rankCounter fills a [spareTable]. It keeps each decision until a lead has
// passed, and then sees what was needed.
type rankCounter struct {
	// pending is oldest first. Each lasts until the next.
	pending []decision
	// claims is the demand of a pool that reuses its slots. Of a single-use pool
	// it is all sessions ever, because none gives a slot back.
	claims int
}

type decision struct {
	second, class int
	// base is the claims that ranks count from, and spares how many were advised.
	base, spares int
}

func (r *rankCounter) add(d decision) { r.pending = append(r.pending, d) }

// observe takes the sessions that arrived and the slots that were given back in
// the seconds up to now. It returns how many sessions needed more spares than
// were advised.
func (r *rankCounter) observe(t *spareTable, now, seconds, lead, arrived, returned int) (late int) {
	from, to := now-seconds-lead, now-lead
	for len(r.pending) > 0 && r.pending[0].second <= to {
		d, end := r.pending[0], to
		ended := len(r.pending) > 1 && r.pending[1].second <= to
		if ended {
			end = r.pending[1].second
		}
		span := float64(max(0, end-max(from, d.second)))
		t.Seconds[d.class] += span
		t.Taken[ranks.of(r.claims-d.base)][d.class] += span
		if !ended {
			break
		}
		r.pending = r.pending[1:]
	}

	r.claims += arrived - returned
	if arrived == 0 || len(r.pending) == 0 || r.pending[0].second > to {
		return 0
	}
	d := r.pending[0]
	t.Seconds[d.class] = max(t.Seconds[d.class], 1)
	last := r.claims - d.base
	for rank := last - arrived + 1; rank <= last; {
		bin, end := ranks.of(rank), last
		if bin < rankBins-1 {
			end = min(last, ranks[bin])
		}
		t.Needed[bin][d.class] += float64(end - rank + 1)
		rank = end + 1
	}
	return max(0, min(arrived, last-d.spares))
}

// departures measures how long sessions last. It is stored.
type departures struct {
	// Ended counts sessions and Held their seconds, both fading.
	Ended, Held float64
}

// share returns the part of the present sessions that is counted on to end
// within a lead. It is the square of the chance that one does, because a small
// allowance only makes the advice flicker.
func (d departures) share(lead int) float64 {
	chance := 1 - math.Exp(-float64(lead)*d.Ended/(d.Held+1))
	return chance * chance
}
