// Package target says which machines a piece of work is for.
//
// A [Node] is a machine with an ID and tags. A [Selector] picks nodes by ID,
// tag, type or resource [Group]:
//
//	target.Tag("env", "prod").And(target.Tag("role", "web", "api")).Except(target.IDs("web-7"))
//
// A node must satisfy every term of a selector, and satisfies a term with any
// one of its values. All comparisons are exact: case matters, and "*" is an
// ordinary character. An empty selector is an error; only [All] means every
// node.
//
// Two structures answer queries in each direction:
//
//   - An [Index] holds many nodes, and finds those that one selector picks.
//   - A [Matcher] holds many selectors, and finds those that pick one node.
//
// Neither scans what it holds. Both are in memory, and do no I/O.
package target
