package plan

import (
	"container/heap"
	"iter"
)

// queue is a keyed set whose least value is at hand.
type queue[K comparable, V any] struct {
	compare func(a, b V) int
	entries []*entry[V]
	byKey   map[K]*entry[V]
}

type entry[V any] struct {
	value V
	at    int
}

func newQueue[K comparable, V any](compare func(a, b V) int) *queue[K, V] {
	return &queue[K, V]{compare: compare, byKey: map[K]*entry[V]{}}
}

func (q *queue[K, V]) set(key K, value V) {
	if e, ok := q.byKey[key]; ok {
		e.value = value
		heap.Fix(q, e.at)
		return
	}
	e := &entry[V]{value: value}
	q.byKey[key] = e
	heap.Push(q, e)
}

func (q *queue[K, V]) remove(key K) {
	if e, ok := q.byKey[key]; ok {
		delete(q.byKey, key)
		heap.Remove(q, e.at)
	}
}

func (q *queue[K, V]) get(key K) (value V, ok bool) {
	if e, ok := q.byKey[key]; ok {
		return e.value, true
	}
	return value, false
}

func (q *queue[K, V]) first() (value V, ok bool) {
	if q.Len() == 0 {
		return value, false
	}
	return q.entries[0].value, true
}

// all yields the values in no order. The queue must not change meanwhile.
func (q *queue[K, V]) all() iter.Seq[V] {
	return func(yield func(V) bool) {
		for i := range q.Len() {
			if !yield(q.entries[i].value) {
				return
			}
		}
	}
}

// Len returns the number of values. It and the methods below serve package heap.
func (q *queue[K, V]) Len() int { return len(q.entries) }

func (q *queue[K, V]) Less(i, j int) bool {
	return q.compare(q.entries[i].value, q.entries[j].value) < 0
}

func (q *queue[K, V]) Swap(i, j int) {
	q.entries[i], q.entries[j] = q.entries[j], q.entries[i]
	q.entries[i].at, q.entries[j].at = i, j
}

func (q *queue[K, V]) Push(x any) {
	e := x.(*entry[V])
	e.at = len(q.entries)
	q.entries = append(q.entries, e)
}

func (q *queue[K, V]) Pop() any {
	last := len(q.entries) - 1
	e := q.entries[last]
	q.entries[last] = nil
	q.entries = q.entries[:last]
	return e
}
