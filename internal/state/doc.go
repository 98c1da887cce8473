// Package state is the only code that calls a store. It keeps one partition
// decoded in memory, as a model made of [Table], [Cell] and [Log] values, and
// turns changes to the model into commits.
//
//	func newModel(s *state.Schema) *model {
//		m := new(model)
//		m.spec = state.NewCell[Spec](s, "spec", nil)
//		m.members = state.NewTable(s, "member", m.indexMember)
//		m.activities = state.NewLog[Activity](s, "activity", state.Retention{Count: 1000, Age: week})
//		return m
//	}
//
// A model is touched only inside the callback of an Update, View or Peek, and
// those run one at a time. Concurrent calls share one commit.
//
// Callbacks are pure and may be rerun, on any goroutine: they do no I/O, do not
// block, and assign their results rather than append to them. The changes of a
// callback that fails, or whose commit fails, are undone. So a stored value is
// immutable: to change a slice or map inside one, copy it first. Indexes are
// kept by a table's watcher, which sees every change: a write, an undo, a load,
// another replica's commit.
//
// An error from Update that is not the callback's own means that the commit may
// land later. It then arrives like another replica's.
package state
