package backendtest

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"
)

// patience is how long the suites wait for something that should happen.
const patience = 2 * time.Minute

// eventually fails the test unless done comes true within the limit. It pauses
// with sleep or, if that is nil, in real time. The end of the limit always passes
// in real time, for a backend's goroutines may lag behind a mock clock.
func eventually(t *testing.T, limit time.Duration, sleep func(time.Duration), what string, done func() bool) {
	t.Helper()
	if sleep == nil {
		sleep = time.Sleep
	}
	var waited time.Duration
	for pause := time.Millisecond; !done(); pause = min(2*pause, time.Second) {
		if waited >= limit {
			t.Fatalf("waited %v for %s", limit, what)
		}
		sleep(pause)
		if waited += pause; waited > limit-limit/10 {
			time.Sleep(min(pause, limit/10))
		}
	}
}

// unique returns a random string that can be a token, a key or a tag.
func unique() string { return strings.ToLower(rand.Text()) }

// A check is one subtest of a suite, given a fixture of its own.
type check[F any] struct {
	name string
	run  func(*testing.T, F)
}

func runChecks[F any](t *testing.T, open func(*testing.T) F, checks []check[F]) {
	t.Helper()
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) { c.run(t, open(t)) })
	}
}
