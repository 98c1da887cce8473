package target_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/target"
)

func requireInvalid(t *testing.T, err error, field string) {
	t.Helper()
	require.ErrorIs(t, err, fleetkit.ErrInvalidTarget)
	var bad *fleetkit.FieldError
	require.ErrorAs(t, err, &bad)
	require.Equal(t, field, bad.Field)
}

func TestSelectorJSONIsStable(t *testing.T) {
	s := target.All().And(target.IDs("b", "a", "b"), target.Tag("env", "prod"), target.Tag("owner"),
		target.TagKey("gpu"), target.InGroup("web"), target.OfType("vm"))
	data, err := json.Marshal(s)
	require.NoError(t, err)
	assert.JSONEq(t, `[{"Kind":"all"}, {"Kind":"id","Values":["a","b"]},
		{"Kind":"tag","Key":"env","Values":["prod"]}, {"Kind":"tag","Key":"owner"},
		{"Kind":"tag-key","Values":["gpu"]}, {"Kind":"group","Values":["web"]}, {"Kind":"type","Values":["vm"]}]`, string(data))
	var back target.Selector
	require.NoError(t, json.Unmarshal(data, &back))
	assert.Equal(t, s, back)
}

func TestSelectorsShareNothingWithTheirArguments(t *testing.T) {
	ids := []string{"b", "a"}
	base := append(make(target.Selector, 0, 4), target.IDs(ids...)...)
	first, _ := base.And(target.Tag("x")), base.And(target.Tag("y"))
	assert.Equal(t, []string{"b", "a"}, ids)
	assert.Equal(t, `id in ("a", "b") and tag "x"`, first.String())
}

func TestStringShortensLongLists(t *testing.T) {
	s := target.IDs(strings.Split("abcdefghijkl", "")...)
	assert.Equal(t, `id in ("a", "b", "c", "d", "e", "f", "g", "h", "i", "j", 2 more)`, s.String())
	assert.Equal(t, "all", target.All().String())
	assert.Equal(t, "nothing", target.Selector{}.String())
}

func TestMalformedSelectorsNameTheField(t *testing.T) {
	for _, c := range []struct {
		selector target.Selector
		field    string
	}{
		{nil, "Target"},
		{target.IDs(), "Target[0].Values"},
		{target.IDs("a", ""), "Target[0].Values"},
		{target.TagKey(), "Target[0].Values"},
		{target.OfType(), "Target[0].Values"},
		{target.InGroup(""), "Target[0].Values"},
		{target.All().And(target.Tag("", "x")), "Target[1].Key"},
		{target.Tag("\xff"), "Target[0].Key"},
		{target.Tag("k", "\xff"), "Target[0].Values"},
		{target.Selector{{}}, "Target[0].Kind"},
		{target.Selector{{Kind: target.KindAll, Values: []string{"a"}}}, "Target[0].Values"},
		{target.Selector{{Kind: target.KindID, Key: "k", Values: []string{"a"}}}, "Target[0].Key"},
		{target.Selector{{Kind: target.KindGroup, Values: []string{"a", "b"}}}, "Target[0].Values"},
	} {
		requireInvalid(t, c.selector.Validate(), c.field)
		_, err := target.NewIndex(target.Limits{}).Select(c.selector)
		requireInvalid(t, err, c.field)
		requireInvalid(t, target.NewMatcher(target.Limits{}).Put("s", c.selector), c.field)
	}
}

func TestSelectorLimitsCanBeRaised(t *testing.T) {
	five := target.Tag("a").And(target.Tag("b"), target.Tag("c"), target.Tag("d"), target.Tag("e"), target.InGroup("g"))
	require.NoError(t, target.Limits{}.Check(five))
	for raised, s := range map[target.Limits]target.Selector{
		{TagKeys: 6}: five.And(target.TagKey("f")),
		{Groups: 2}:  five.And(target.InGroup("h")),
	} {
		err := target.Limits{}.Check(s)
		requireInvalid(t, err, "Target")
		require.ErrorIs(t, err, fleetkit.ErrLimit)
		require.NoError(t, s.Validate())
		require.NoError(t, raised.Check(s))
	}
}

func TestGroupLimitsCanBeRaised(t *testing.T) {
	values := strings.Split("abcdef", "")
	keys := map[string][]string{"a": values[:5], "b": nil, "c": nil, "d": nil, "e": nil}
	require.NoError(t, target.Limits{}.CheckGroup(target.Group{Name: "g", Tags: keys}))

	keys["f"] = nil
	wide, deep := target.Group{Name: "g", Tags: keys}, target.Group{Name: "g", Tags: map[string][]string{"a": values}}
	requireInvalid(t, target.Limits{}.CheckGroup(wide), `Groups["g"].Tags`)
	requireInvalid(t, target.Limits{}.CheckGroup(deep), `Groups["g"].Tags["a"]`)
	require.NoError(t, target.Limits{GroupTagKeys: 6}.CheckGroup(wide))
	require.NoError(t, target.Limits{GroupTagValues: 6}.CheckGroup(deep))
	requireInvalid(t, target.Limits{}.CheckGroup(target.Group{}), `Groups[""].Name`)
}
