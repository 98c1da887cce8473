package idle

import "sync"

// Signal wakes any number of waiters, any number of times. Take Next before
// checking a condition, then [Wait] on it. The zero value is ready to use.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Fire closes.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Fire wakes every present waiter.
func (s *Signal) Fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Signals holds a [Signal] for each key that someone listens to. The zero value
// is ready to use.
type Signals struct {
	mu    sync.Mutex
	byKey map[string]*keyedSignal
}

type keyedSignal struct {
	Signal
	listeners int
}

// Listen returns the signal of key, which is kept until stop is called.
func (s *Signals) Listen(key string) (signal *Signal, stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey == nil {
		s.byKey = map[string]*keyedSignal{}
	}
	k := s.byKey[key]
	if k == nil {
		k = new(keyedSignal)
		s.byKey[key] = k
	}
	k.listeners++
	return &k.Signal, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		k.listeners--
		if k.listeners == 0 {
			delete(s.byKey, key)
		}
	}
}

// Fire fires the signal of key, if anyone listens to it.
func (s *Signals) Fire(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if k := s.byKey[key]; k != nil {
		k.Fire()
	}
}

// FireAll fires every signal.
func (s *Signals) FireAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, k := range s.byKey {
		k.Fire()
	}
}
