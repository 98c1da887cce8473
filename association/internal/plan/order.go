package plan

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/fleetkit/fleetkit"
)

// CheckWaves refuses waves that do not fit the targets. A misspelt tag or value
// would run them all together, or run the canary last.
func CheckWaves(def *Definition, inventory Inventory, ids []string) error {
	if def.WaveTag == "" {
		return nil
	}
	values := map[string]bool{}
	for _, id := range ids {
		if value, ok := waveValue(def, inventory, id); ok {
			values[value] = true
		}
	}
	if len(values) == 0 && len(ids) > 1 {
		return invalidWaves("WaveTag", "no target has the tag %q", def.WaveTag)
	}
	for _, value := range slices.Sorted(maps.Keys(values)) {
		similar := slices.IndexFunc(def.Waves, func(w Wave) bool { return w.Value != "" && strings.EqualFold(w.Value, value) })
		if similar >= 0 && def.ruleOf(value) == 0 {
			return invalidWaves("Waves", "wave %q differs only in case from %q, which some targets have", def.Waves[similar].Value, value)
		}
	}
	if len(def.Waves) > 0 && def.Waves[0].Value != "" && !values[def.Waves[0].Value] {
		return invalidWaves("Waves", "no target is in the first wave, %s=%s", def.WaveTag, def.Waves[0].Value)
	}
	return nil
}

func invalidWaves(field, format string, args ...any) error {
	return fleetkit.Invalid(field, "%w: %s", fleetkit.ErrInvalidTarget, fmt.Sprintf(format, args...))
}

func waveValue(def *Definition, inventory Inventory, id string) (string, bool) {
	n, _ := inventory.LookUp(id)
	value, ok := n.Tags[def.WaveTag]
	return value, ok
}

// ruleOf returns the place of the wave that names a value, from 1, or zero.
func (d *Definition) ruleOf(value string) int {
	return 1 + slices.IndexFunc(d.Waves, func(w Wave) bool { return w.Value != "" && w.Value == value })
}

// Order returns the waves of an association's first execution.
func Order(def *Definition, inventory Inventory, ids []string) []Batch {
	return order{def, inventory, func(string) *Node { return nil }}.waves(ids, nil)
}

// order puts nodes in the order of a rollout.
type order struct {
	def       *Definition
	inventory Inventory
	last      func(id string) *Node
}

// waves returns a batch for each wave, or for each value of the tag in one.
// The others are targets that take no turn.
func (o order) waves(ids, others []string) []Batch {
	named, rest := o.byValue(ids)
	var slow []Batch
	if o.def.Window > 0 {
		slow = slices.Concat(o.takeSlow(named, true), o.takeSlow(rest, false))
		rest, slow = o.resume(rest), o.resume(slow)
	}
	if slices.ContainsFunc(o.def.Waves, func(w Wave) bool { return w.Value != "" }) {
		done, _ := o.byValue(others)
		for i := range named {
			named[i].Others = done[i].Nodes
		}
	}
	var waves []Batch
	anyPassed := slices.ContainsFunc(others, func(id string) bool { return o.last(id).PassedVersion() == o.def.Version })
	for i, w := range o.def.Waves {
		switch {
		case w.Value != "":
			waves = append(waves, named[i])
		case anyPassed && !o.anyReachable(rest): // Such a wave would fail, and hold a round that has gone well.
		case w.Size.IsZero():
			waves = append(waves, o.take(rest, len(ids), i+1)...)
		default:
			waves = append(waves, o.take(rest, max(1, w.Size.Of(len(ids)+len(others))), i+1)...)
		}
	}
	return slices.DeleteFunc(slices.Concat(waves, rest, slow), func(b Batch) bool { return len(b.Nodes)+len(b.Others) == 0 })
}

// byValue groups nodes by their value of the tag, each group in order of ID.
// named has a batch for each of the definition's waves. The rest are in order of
// value, and nodes without the tag come last.
func (o order) byValue(ids []string) (named, rest []Batch) {
	slices.Sort(ids)
	named = make([]Batch, len(o.def.Waves))
	if o.def.WaveTag == "" {
		return named, []Batch{{Nodes: ids}}
	}
	groups := map[string][]string{}
	var untagged []string
	for _, id := range ids {
		if value, ok := waveValue(o.def, o.inventory, id); ok {
			groups[value] = append(groups[value], id)
		} else {
			untagged = append(untagged, id)
		}
	}
	for i, w := range o.def.Waves {
		if w.Value != "" {
			named[i] = Batch{Wave: o.def.WaveTag + "=" + w.Value, Nodes: groups[w.Value], Rule: i + 1}
			delete(groups, w.Value)
		}
	}
	for _, value := range slices.Sorted(maps.Keys(groups)) {
		rest = append(rest, Batch{Wave: o.def.WaveTag + "=" + value, Nodes: groups[value]})
	}
	return named, append(rest, Batch{Nodes: untagged})
}

// take moves up to count nodes out of rest, as the wave with the given rule. It
// takes a node that is not reachable only if all are taken, or none is.
func (o order) take(rest []Batch, count, rule int) (wave []Batch) {
	total := 0
	for _, b := range rest {
		total += len(b.Nodes)
	}
	takeAny := count >= total || !o.anyReachable(rest)
	for i := range rest {
		taken := split(&rest[i], func(id string) bool {
			if count == 0 || !takeAny && !o.reachable(id) {
				return false
			}
			count--
			return true
		})
		taken.Rule, taken.Wave = rule, strings.TrimSuffix(fmt.Sprintf("wave %d, %s", rule, taken.Wave), ", ")
		wave = append(wave, taken)
	}
	return wave
}

// reachable reports whether a node is online, and answered when it was last tried.
func (o order) reachable(id string) bool {
	_, s := o.inventory.LookUp(id)
	n := o.last(id)
	return s == Ready && (n == nil || n.Tries == 0)
}

func (o order) anyReachable(batches []Batch) bool {
	return slices.ContainsFunc(batches, func(b Batch) bool { return slices.ContainsFunc(b.Nodes, o.reachable) })
}

// split moves the nodes that match out of a batch, into one of the same name.
func split(b *Batch, match func(id string) bool) Batch {
	taken := Batch{Wave: b.Wave}
	kept := b.Nodes[:0]
	for _, id := range b.Nodes {
		if match(id) {
			taken.Nodes = append(taken.Nodes, id)
		} else {
			kept = append(kept, id)
		}
	}
	b.Nodes = kept
	return taken
}

// slowOverruns is the [Node.Overruns] from which a node goes last.
const slowOverruns = 2

// fillsWindow reports whether the node is likely to run until the window ends,
// and so to keep every later wave from running. n may be nil.
func (n *Node) fillsWindow() bool { return n != nil && n.Overruns >= slowOverruns }

// takeSlow moves the nodes that would fill the window out of their batches. With
// keepWaves, it leaves alone a batch that has no other.
func (o order) takeSlow(batches []Batch, keepWaves bool) (slow []Batch) {
	isSlow := func(id string) bool { return o.last(id).fillsWindow() }
	for i := range batches {
		if !keepWaves || slices.ContainsFunc(batches[i].Nodes, func(id string) bool { return !isSlow(id) }) {
			slow = append(slow, split(&batches[i], isSlow))
		}
	}
	return slow
}

// resume rotates an order, so that it starts where the last window ended and
// comes to the nodes before that place last. Otherwise a window that is too
// short would leave out the same nodes every time.
func (o order) resume(waves []Batch) []Batch {
	id := o.cutOff(waves)
	for i, w := range waves {
		if at := slices.Index(w.Nodes, id); at >= 0 {
			return slices.Concat([]Batch{{Wave: w.Wave, Nodes: w.Nodes[at:]}}, waves[i+1:], waves[:i], []Batch{{Wave: w.Wave, Nodes: w.Nodes[:at]}})
		}
	}
	return waves
}

// cutOff returns the first node to start of those that the last window stopped,
// or else the first that it did not reach, or "". A node that was stopped
// although no other started before it does not count: going first cannot help it.
func (o order) cutOff(waves []Batch) string {
	var cut []string
	began := Nanos(math.MaxInt64)
	for _, w := range waves {
		for _, id := range w.Nodes {
			n := o.last(id)
			if n != nil && n.Started != 0 {
				began = min(began, n.Started)
			}
			if n != nil && n.Cause == CauseWindow {
				cut = append(cut, id)
			}
		}
	}
	cut = slices.DeleteFunc(cut, func(id string) bool { return o.last(id).Started == began })
	if len(cut) == 0 {
		return ""
	}
	return slices.MinFunc(cut, func(a, b string) int {
		x, y := o.last(a), o.last(b)
		if x.Started == 0 && y.Started == 0 {
			return cmp.Compare(x.Entry, y.Entry) // They were cancelled in turn.
		}
		return cmp.Compare(cmp.Or(x.Started, math.MaxInt64), cmp.Or(y.Started, math.MaxInt64))
	})
}
