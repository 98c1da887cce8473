package plan

import "fmt"

// Empty reports whether the group has no instance, and none on its way.
func (x *Index) Empty() bool { return len(x.members) == x.detached && len(x.open) == 0 }

// LacksIdentity reports whether an identity should be stored. A group that has
// members takes it only from a provider that lists some, since it may have been
// upgraded under the wrong credentials.
func (x *Index) LacksIdentity(identity string, listed bool) bool {
	return x.Head.Provider == "" && identity != "" && x.Head.Deletion != Gone && (listed || x.Empty())
}

// StoreIdentity records whose instances the group's are, unless it knows.
func (s *Step) StoreIdentity(identity string, listed bool) {
	if s.LacksIdentity(identity, listed) {
		s.editHead(func(h *Head) { h.Provider = identity })
	}
}

// AcceptProvider replaces the stored identity at a caller's request.
func (s *Step) AcceptProvider(identity string) {
	if s.Head.Provider == identity {
		return
	}
	s.Note(fmt.Sprintf("Moving from provider %q to %q", s.Head.Provider, identity), "", "")
	s.editHead(func(h *Head) { h.Provider = identity })
	s.forgetFailures()
}

// BeginForeignSearch reports, once in a group's life, that the provider should
// be searched for instances that another store launched under the group's name.
func (s *Step) BeginForeignSearch() bool {
	if s.Head.Searched || s.Head.Deletion != "" {
		return false
	}
	s.editHead(func(h *Head) { h.Searched = true })
	return true
}
