package target_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/target"
)

func indexOf(nodes ...target.Node) *target.Index {
	x := target.NewIndex(target.Limits{})
	for _, n := range nodes {
		x.Put(n)
	}
	return x
}

func selected(t require.TestingT, x *target.Index, s target.Selector) []string {
	found, err := x.Select(s)
	require.NoError(t, err)
	return found.IDs
}

func TestValuesAreComparedExactly(t *testing.T) {
	x := indexOf(
		target.Node{ID: "a", Tags: map[string]string{"env": "prod"}},
		target.Node{ID: "b", Tags: map[string]string{"env": "Prod"}},
		target.Node{ID: "c", Tags: map[string]string{"env": ""}},
		target.Node{ID: "d", Tags: map[string]string{"env": "*"}},
		target.Node{ID: "e", Tags: map[string]string{"Env": "prod"}},
	)
	assert.Equal(t, []string{"a"}, selected(t, x, target.Tag("env", "prod")))
	assert.Equal(t, []string{"c"}, selected(t, x, target.Tag("env", "")))
	assert.Equal(t, []string{"d"}, selected(t, x, target.Tag("env", "*")))
	assert.Equal(t, []string{"a", "b", "c", "d"}, selected(t, x, target.Tag("env")))
}

func TestAbsentIDsAreReportedAndFilteredOnesAreNot(t *testing.T) {
	x := indexOf(target.Node{ID: "a", Type: "vm"}, target.Node{ID: "b"})
	found, err := x.Select(target.IDs("z", "b", "a", "y").And(target.OfType("vm")))
	require.NoError(t, err)
	assert.Equal(t, target.Selection{IDs: []string{"a"}, Missing: []string{"y", "z"}}, found)
}

func TestAMissingGroupIsAnErrorEvenIfNothingElseMatches(t *testing.T) {
	_, err := indexOf().Select(target.Tag("env").And(target.InGroup("web")))
	requireInvalid(t, err, "Target[1]")
	assert.ErrorIs(t, err, fleetkit.ErrNotFound)
}

func TestAGroupWithoutMembersIsEmpty(t *testing.T) {
	x := indexOf(target.Node{ID: "a", Type: "vm"})
	x.PutGroup(target.Group{Name: "g", Types: []string{"vm"}})
	assert.Empty(t, selected(t, x, target.InGroup("g")))
}

func TestTheIndexKeepsItsOwnCopies(t *testing.T) {
	node := target.Node{ID: "a", Tags: map[string]string{"env": "prod"}}
	group := target.Group{Name: "g", Tags: map[string][]string{"env": {"prod"}}}
	x := indexOf(node)
	require.True(t, x.PutGroup(group))
	gotNode, _ := x.Get("a")
	gotGroup, _ := x.Group("g")
	require.Equal(t, group, gotGroup)

	node.Tags["env"], gotNode.Tags["env"] = "dev", "dev"
	group.Tags["env"][0], gotGroup.Tags["env"][0] = "dev", "dev"
	assert.Equal(t, []string{"a"}, selected(t, x, target.InGroup("g").And(target.Tag("env", "prod"))))
	assert.True(t, x.Put(node))
	assert.True(t, x.PutGroup(group))
	assert.False(t, x.PutGroup(group))
	assert.Equal(t, []string{"g"}, slices.Collect(x.Groups()))
}

func TestManyGoroutinesMaySelectAtOnce(t *testing.T) {
	x := indexOf()
	var want []string
	for i := range 2000 {
		x.Put(target.Node{ID: fmt.Sprint(i), Tags: map[string]string{"digit": fmt.Sprint(i % 10)}})
		if i%10 < 2 {
			want = append(want, fmt.Sprint(i))
		}
	}
	slices.Sort(want)
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			found, err := x.Select(target.Tag("digit", "0", "1").And(target.All()))
			assert.NoError(t, err)
			assert.Equal(t, want, found.IDs)
		})
	}
	readers.Wait()
}
