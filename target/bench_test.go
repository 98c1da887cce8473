package target_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/target"
)

// Each benchmark does the same work at three sizes, and should cost about the
// same at each.
func bySize(b *testing.B, run func(b *testing.B, size int)) {
	b.Helper()
	for _, size := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) { run(b, size) })
	}
}

// numbered returns the ith node of a fleet that has ten to a team.
func numbered(i int) target.Node {
	id := fmt.Sprint("n", i)
	return target.Node{ID: id, Tags: map[string]string{"name": id, "env": "prod", "team": fmt.Sprint(i / 10)}}
}

func fleetOf(size int) *target.Index {
	x := indexOf()
	for i := range size {
		x.Put(numbered(i))
	}
	return x
}

func BenchmarkJoinSelectLeave(b *testing.B) {
	bySize(b, func(b *testing.B, size int) {
		x, joiner, s := fleetOf(size), numbered(-1), target.Tag("env", "prod").And(target.Tag("team", "0"))
		for b.Loop() {
			x.Put(joiner)
			require.Len(b, selected(b, x, s), 11)
			x.Remove(joiner.ID)
		}
	})
}

// Excluding two values should cost about as much as asking for the other two.
func BenchmarkExclude(b *testing.B) {
	x := indexOf()
	for i := range 200_000 {
		x.Put(target.Node{ID: fmt.Sprint(i), Tags: map[string]string{"env": fmt.Sprint(i % 4), "role": fmt.Sprint(i % 25)}})
	}
	for name, s := range map[string]target.Selector{
		"and":    target.Tag("role", "0").And(target.Tag("env", "0", "1")),
		"except": target.Tag("role", "0").Except(target.Tag("env", "2", "3")),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				require.Len(b, selected(b, x, s), 4000)
			}
		})
	}
}

func BenchmarkMatch(b *testing.B) {
	bySize(b, func(b *testing.B, size int) {
		m, n := target.NewMatcher(target.Limits{}), numbered(0)
		for i := range size {
			require.NoError(b, m.Put(fmt.Sprint(i), target.Tag("env", "prod").And(target.Tag("team", fmt.Sprint(i)))))
		}
		for b.Loop() {
			require.Len(b, m.Match(n), 1)
		}
	})
}
