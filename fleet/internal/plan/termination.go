package plan

import (
	"cmp"
	"slices"
	"time"
)

// The bounds on the terminations that a group remembers.
const (
	terminationMemory = time.Hour
	maxTerminations   = 500
)

// Termination is the confirmed end of a member. It is stored so that every
// replica's inventory can report it.
type Termination struct {
	ID     string
	At     time.Time
	Died   bool   `json:",omitzero"`
	Reason string `json:",omitzero"`
}

func firstEnded(a, b *Termination) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.ID, b.ID)) }

// OnTermination follows a termination.
func (x *Index) OnTermination(id string, _, now *Termination) {
	if now == nil {
		x.terminations.remove(id)
	} else {
		x.terminations.set(id, now)
	}
}

// recordTermination stores a termination, and drops those past the bounds. The
// ones of the last second stay, however many, so that watchers see them.
func (s *Step) recordTermination(t Termination) {
	s.Terminations.Put(t.ID, t)
	for {
		oldest, _ := s.terminations.first()
		age := s.Now.Sub(oldest.At).Abs()
		if age < time.Second || age < terminationMemory && s.terminations.Len() <= maxTerminations {
			return
		}
		s.Terminations.Delete(oldest.ID)
	}
}

// Termination returns the termination of a member, or nil.
func (x *Index) Termination(id string) *Termination {
	t, _ := x.terminations.get(id)
	return t
}

// RecentTerminations returns those of the last hour, oldest first.
func (x *Index) RecentTerminations(now time.Time) []*Termination {
	all := slices.SortedFunc(x.terminations.all(), firstEnded)
	return slices.DeleteFunc(all, func(t *Termination) bool { return now.Sub(t.At) > terminationMemory })
}
