package target

// slab numbers items densely, and reuses the numbers of those removed.
type slab[T any] struct {
	items []T
	free  []uint32
}

func (s *slab[T]) add(item T) (n uint32) {
	if last := len(s.free) - 1; last >= 0 {
		n, s.free = s.free[last], s.free[:last]
		s.items[n] = item
		return n
	}
	s.items = append(s.items, item)
	return uint32(len(s.items) - 1) // Memory runs out long before 2³² items.
}

func (s *slab[T]) remove(n uint32) {
	clear(s.items[n : n+1])
	s.free = append(s.free, n)
}

// at returns a pointer that is good until the next add.
func (s *slab[T]) at(n uint32) *T { return &s.items[n] }
