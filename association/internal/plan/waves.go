package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/fleetkit/fleetkit/internal/times"
)

// WaveProgress is how far a wave that has rules has got.
type WaveProgress struct {
	// Rule is that of its batches, and First the number of the first.
	Rule, First int
	// Errors is how many errors came before it, and StopAt, if not zero, the
	// number that is past its limit.
	Errors, StopAt int `json:",omitzero"`
	// Passed means that it has ended with a success, so that only its time to
	// bake and its approval remain.
	Passed bool `json:",omitzero"`
}

// enterWave reports whether the nodes of the head batch may have their turns.
// If they begin a wave, the one before must be over.
func (d *Decision) enterWave(b *Batch) bool {
	l := &d.Live
	if b.Rule == l.Rules.Rule {
		return true
	}
	if !d.leaveWave() {
		return false
	}
	l.Rules = WaveProgress{Rule: b.Rule, First: l.Head, Errors: d.Admission.Errors}
	if b.Rule == 0 || l.Stop != "" {
		return true
	}
	l.Wave = b.Wave
	if limit := d.def.Waves[b.Rule-1].MaxErrors; !limit.IsZero() {
		l.Rules.StopAt = d.Admission.Errors + limit.Of(len(d.waveMembers())) + 1
	}
	return true
}

// leaveWave reports whether the present wave, all of whose nodes have had their
// turn, is over. If it did not pass, nothing more starts in the round.
func (d *Decision) leaveWave() bool {
	l := &d.Live
	switch {
	case l.Rules.Rule == 0:
		return true
	case l.Stop != "":
		d.hold(CauseWave, fmt.Sprintf("execution %d stopped before its waves had passed", l.ID))
		return true
	case l.Rules.Passed:
	case d.busy():
		return false
	case !slices.ContainsFunc(d.waveMembers(), d.succeeded):
		d.stop(CauseWave, fmt.Sprintf("no node of wave %q succeeded", l.Wave))
		d.hold(CauseWave, l.Reason)
		return true
	default:
		rules := d.def.Waves[l.Rules.Rule-1]
		l.Rules.Passed, l.AwaitingApproval, l.BakeUntil = true, rules.Approve, d.now.Add(rules.Bake)
	}
	if l.Counts.Pending > 0 {
		// The bound is for a clock that went back.
		l.BakeUntil = times.Earliest(l.BakeUntil, d.now.Add(d.def.Waves[l.Rules.Rule-1].Bake))
		if !d.reached(l.BakeUntil) || l.AwaitingApproval {
			return false
		}
	}
	l.Rules, l.AwaitingApproval, l.BakeUntil = WaveProgress{}, false, time.Time{}
	return true
}

// enforceWaveErrors stops the live execution if its wave has too many errors.
func (d *Decision) enforceWaveErrors() {
	if w := d.Live.Rules; w.StopAt > 0 && d.Admission.Errors >= w.StopAt {
		reason := fmt.Sprintf("failures in wave %q reached %d, past its limit of %d", d.Live.Wave, d.Admission.Errors-w.Errors, w.StopAt-w.Errors-1)
		d.stop(CauseErrorLimit, reason)
		d.hold(CauseErrorLimit, reason)
	}
}

// waveMembers returns the nodes of the present wave.
func (d *Decision) waveMembers() (ids []string) {
	for i := d.Live.Rules.First; i < d.Live.Tail; i++ {
		b := d.batch(i)
		if b.Rule != d.Live.Rules.Rule {
			break
		}
		ids = append(append(ids, b.Nodes...), b.Others...)
	}
	return ids
}

func (d *Decision) succeeded(id string) bool {
	n := d.records.Nodes.Ref(id)
	return n.ranIn(d.Round.ID, d.Live.Version) && n.State == NodeSucceeded
}
