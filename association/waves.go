package association

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/fleetkit/fleetkit"
)

// checkWaves refuses a WaveTag that none of several targets has: that is a slip,
// which would run them all together.
func (v *inventory) checkWaves(spec *Spec, ids []string) error {
	if spec.WaveTag == "" || len(ids) < 2 {
		return nil
	}
	for _, id := range ids {
		n, _ := v.lookUp(id)
		if _, tagged := n.Tags[spec.WaveTag]; tagged {
			return nil
		}
	}
	return fleetkit.Invalid("WaveTag", "%w: no target has the tag %q", fleetkit.ErrInvalidTarget, spec.WaveTag)
}

// waves puts nodes in the order of a rollout, with one batch for each wave.
// Each value in WaveOrder has one, even if it is empty.
func (v *inventory) waves(spec *Spec, ids []string) []batch {
	slices.Sort(ids)
	if spec.WaveTag == "" {
		return []batch{{Nodes: ids}}
	}
	byValue := map[string][]string{}
	var untagged []string
	for _, id := range ids {
		n, _ := v.lookUp(id)
		if value, ok := n.Tags[spec.WaveTag]; ok {
			byValue[value] = append(byValue[value], id)
		} else {
			untagged = append(untagged, id)
		}
	}
	var waves []batch
	for _, value := range slices.Concat(spec.WaveOrder, slices.Sorted(maps.Keys(byValue))) {
		waves = append(waves, batch{Wave: spec.WaveTag + "=" + value, Nodes: byValue[value]})
		delete(byValue, value)
	}
	return append(waves, batch{Nodes: untagged})
}

// resume turns an order round, so that it starts where the last window ended
// and comes to the nodes before that place last. Otherwise a window that is too
// short would leave out the same nodes every time.
func (m *model) resume(waves []batch) []batch {
	id := m.cutOff(waves)
	for i, w := range waves {
		if at := slices.Index(w.Nodes, id); at >= 0 {
			return slices.Concat([]batch{{w.Wave, w.Nodes[at:]}}, waves[i+1:], waves[:i], []batch{{w.Wave, w.Nodes[:at]}})
		}
	}
	return waves
}

// cutOff returns the first node to start of those that the last window stopped,
// or else the first that it did not reach, or "". A node that was stopped
// although no other started before it does not count: going first cannot help it.
func (m *model) cutOff(waves []batch) string {
	var cut []string
	began := int64(math.MaxInt64)
	for _, w := range waves {
		for _, id := range w.Nodes {
			n := m.nodes.Ref(id)
			if n != nil && n.Started != 0 {
				began = min(began, n.Started)
			}
			if n != nil && n.Cause == CauseWindow {
				cut = append(cut, id)
			}
		}
	}
	if cut = slices.DeleteFunc(cut, func(id string) bool { return m.nodes.Ref(id).Started == began }); len(cut) == 0 {
		return ""
	}
	return slices.MinFunc(cut, func(a, b string) int {
		x, y := m.nodes.Ref(a), m.nodes.Ref(b)
		if x.Started == 0 && y.Started == 0 {
			return cmp.Compare(x.Entry, y.Entry) // They were cancelled in turn.
		}
		return cmp.Compare(cmp.Or(x.Started, math.MaxInt64), cmp.Or(y.Started, math.MaxInt64))
	})
}
