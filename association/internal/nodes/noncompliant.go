package nodes

import (
	"slices"

	"github.com/fleetkit/fleetkit/target"
)

// candidates holds every node that one association targets and that is not
// compliant, and perhaps others. It is made when a host first asks, and follows
// the changes since, so that a page of findings does not cost a look at every
// node. A change that is not about one node drops it.
type candidates struct {
	sorted []string
	added  []string // since the last page
}

// RecheckCompliance notes that a node may have stopped being compliant.
func (v *Inventory) RecheckCompliance(name, id string) {
	v.newsMu.Lock()
	defer v.newsMu.Unlock()
	v.addCandidate(name, id)
}

// ResetCompliance notes that any node may have stopped being compliant.
func (v *Inventory) ResetCompliance(name string) {
	v.newsMu.Lock()
	defer v.newsMu.Unlock()
	delete(v.candidates, name)
}

func (v *Inventory) addCandidate(name, id string) {
	switch s := v.candidates[name]; {
	case s == nil:
	case len(s.added) == maxInbox:
		delete(v.candidates, name)
	default:
		s.added = append(s.added, id)
	}
}

// NonCompliant returns, in order and from an ID on, up to limit of an
// association's targets that are failing.
func (v *Inventory) NonCompliant(name string, selector target.Selector, from string, limit int, failing func(id string) bool) ([]string, error) {
	defer v.lock()()
	s, cleared := v.candidates[name], func(id string) bool { return !failing(id) || !v.targets(name, id) }
	if s == nil {
		found, err := v.index.Select(selector)
		if err != nil {
			return nil, err
		}
		ids := slices.DeleteFunc(found.IDs, func(id string) bool { return !failing(id) })
		s = &candidates{sorted: slices.Clone(ids), added: slices.DeleteFunc(found.Missing, func(id string) bool { return !failing(id) })}
		cleared = func(string) bool { return false }
		// Named IDs are targets even when they are missing, which the matcher does not know.
		if v.declared[name] != nil && !slices.ContainsFunc(selector, func(t target.Term) bool { return t.Kind == target.KindID }) {
			v.candidates[name] = s
		}
	}
	if added := slices.DeleteFunc(s.added, cleared); len(added) > 0 {
		s.sorted = append(s.sorted, added...)
		slices.Sort(s.sorted)
		s.sorted = slices.Compact(s.sorted)
	}
	s.added = nil

	var ids []string
	start, _ := slices.BinarySearch(s.sorted, from)
	end := start
	for ; end < len(s.sorted) && len(ids) < limit; end++ {
		if id := s.sorted[end]; !cleared(id) {
			ids = append(ids, id)
		}
	}
	if len(ids) < end-start {
		s.sorted = slices.Replace(s.sorted, start, end, ids...)
	}
	return ids, nil
}

// targets reports whether an association's target picks a node of the
// inventory.
func (v *Inventory) targets(name, id string) bool {
	n, ok := v.index.Get(id)
	return ok && slices.Contains(v.matcher.Match(n), name)
}
