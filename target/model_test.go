package target_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/fleetkit/fleetkit/target"
)

// model answers by scanning what an Index and a Matcher answer by lookup.
type model struct {
	nodes  map[string]target.Node
	groups map[string]target.Group
}

func newModel() model { return model{map[string]target.Node{}, map[string]target.Group{}} }

func hasTag(n target.Node, key string, values []string) bool {
	value, ok := n.Tags[key]
	return ok && (len(values) == 0 || slices.Contains(values, value))
}

func (m model) usable(group string) bool {
	g, ok := m.groups[group]
	return ok && (len(g.Tags) == 0 || len(g.Members) == 0)
}

func (m model) satisfies(n target.Node, t target.Term) bool {
	switch t.Kind {
	case target.KindID:
		return slices.Contains(t.Values, n.ID)
	case target.KindType:
		return slices.Contains(t.Values, n.Type)
	case target.KindTag:
		return hasTag(n, t.Key, t.Values)
	case target.KindTagKey:
		return slices.ContainsFunc(t.Values, func(key string) bool { return hasTag(n, key, nil) })
	case target.KindExcept:
		return !m.matches(n, t.Except) && !slices.ContainsFunc(t.Except.Groups(), func(name string) bool { return !m.usable(name) })
	case target.KindGroup:
		g := m.groups[t.Values[0]]
		in := len(g.Tags) > 0 || slices.Contains(g.Members, n.ID)
		for key, values := range g.Tags {
			in = in && hasTag(n, key, values)
		}
		return in && m.usable(g.Name) && (len(g.Types) == 0 || slices.Contains(g.Types, n.Type))
	default:
		return true
	}
}

func (m model) matches(n target.Node, s target.Selector) bool {
	return !slices.ContainsFunc(s, func(t target.Term) bool { return !m.satisfies(n, t) })
}

func (m model) selection(s target.Selector) (want target.Selection) {
	for id, n := range m.nodes {
		if m.matches(n, s) {
			want.IDs = append(want.IDs, id)
		}
	}
	byID := slices.DeleteFunc(slices.Clone(s), func(t target.Term) bool { return t.Kind != target.KindID })
	if len(byID) > 0 {
		for _, t := range s {
			if t.Kind == target.KindExcept && !slices.ContainsFunc(t.Except, func(t target.Term) bool { return t.Kind != target.KindID }) {
				byID = append(byID, t)
			}
		}
		for _, id := range byID[0].Values {
			if _, ok := m.nodes[id]; !ok && m.matches(target.Node{ID: id}, byID) {
				want.Missing = append(want.Missing, id)
			}
		}
	}
	slices.Sort(want.IDs)
	slices.Sort(want.Missing)
	want.Missing = slices.Compact(want.Missing)
	return want
}

// IDs, keys, values, types and names are drawn from the same few words, so
// that they often match, and any confusion between them shows.
var (
	anyWord  = rapid.SampledFrom([]string{"a", "b", "c", "d"})
	anyValue = rapid.SampledFrom([]string{"a", "b", ""})
	anyNode  = rapid.Custom(func(t *rapid.T) target.Node {
		n := target.Node{
			ID: anyWord.Draw(t, "id"), Type: anyValue.Draw(t, "type"),
			Address: anyValue.Draw(t, "address"), Offline: rapid.Bool().Draw(t, "offline"),
		}
		if tags := rapid.MapOf(anyWord, anyValue).Draw(t, "tags"); len(tags) > 0 {
			n.Tags = tags
		}
		return n
	})
	anyGroup = rapid.Custom(func(t *rapid.T) target.Group {
		return target.Group{
			Name:    anyWord.Draw(t, "name"),
			Tags:    rapid.MapOfN(anyWord, rapid.SliceOfN(anyValue, 0, 2), 0, 2).Draw(t, "tags"),
			Members: rapid.SliceOfN(anyWord, 0, 2).Draw(t, "members"),
			Types:   rapid.SliceOfN(anyValue, 0, 2).Draw(t, "types"),
		}
	})
	anyTerm = rapid.Custom(func(t *rapid.T) target.Term {
		words := rapid.SliceOfN(anyWord, 1, 4).Draw(t, "words") // unsorted, with repeats
		return rapid.SampledFrom([]target.Term{
			{Kind: target.KindTag, Key: words[0], Values: rapid.SliceOfN(anyValue, 0, 3).Draw(t, "values")},
			{Kind: target.KindGroup, Values: words[:1]},
			{Kind: target.KindID, Values: words},
			{Kind: target.KindTagKey, Values: words},
			{Kind: target.KindType, Values: words},
			{Kind: target.KindAll},
		}).Draw(t, "term")
	})
	anySelector = rapid.Custom(func(t *rapid.T) target.Selector {
		s := target.Selector(rapid.SliceOfN(anyTerm, 1, 3).Draw(t, "terms"))
		for _, excluded := range rapid.SliceOfN(rapid.SliceOfN(anyTerm, 1, 2), 0, 2).Draw(t, "exclusions") {
			s = s.Except(excluded)
		}
		return s
	})
)

func TestIndexAgreesWithAScan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x, m := target.NewIndex(target.Limits{Groups: 3}), newModel()
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				n := anyNode.Draw(t, "node")
				require.Equal(t, !reflect.DeepEqual(m.nodes[n.ID], n), x.Put(n))
				require.False(t, x.Put(n))
				m.nodes[n.ID] = n
			},
			"remove": func(t *rapid.T) {
				id := anyWord.Draw(t, "id")
				require.Equal(t, m.nodes[id].ID != "", x.Remove(id))
				delete(m.nodes, id)
			},
			"put group": func(t *rapid.T) {
				g := anyGroup.Draw(t, "group")
				x.PutGroup(g)
				m.groups[g.Name] = g
			},
			"remove group": func(t *rapid.T) {
				name := anyWord.Draw(t, "name")
				require.Equal(t, m.groups[name].Name != "", x.RemoveGroup(name))
				delete(m.groups, name)
			},
			"": func(t *rapid.T) {
				require.Equal(t, len(m.nodes), x.Len())
				require.ElementsMatch(t, slices.Collect(maps.Keys(m.nodes)), slices.Collect(x.IDs()))
				id := anyWord.Draw(t, "id")
				n, ok := x.Get(id)
				require.Equal(t, m.nodes[id], n)
				require.Equal(t, n.ID != "", ok)

				s := anySelector.Draw(t, "selector")
				got, err := x.Select(s)
				if slices.ContainsFunc(s.Groups(), func(name string) bool { return !m.usable(name) }) {
					require.Error(t, err)
					return
				}
				require.NoError(t, err)
				require.Equal(t, m.selection(s), got)
				count, err := x.Count(s)
				require.NoError(t, err)
				require.Equal(t, len(got.IDs)+len(got.Missing), count)
			},
		})
	})
}

func TestMatcherAgreesWithAScan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		matcher, m := target.NewMatcher(target.Limits{Groups: 3}), newModel()
		selectors := map[string]target.Selector{}
		anyName := rapid.StringMatching(`[a-h]`)
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				name := anyName.Draw(t, "name")
				selectors[name] = anySelector.Draw(t, "selector")
				require.NoError(t, matcher.Put(name, selectors[name]))
			},
			"remove": func(t *rapid.T) {
				name := anyName.Draw(t, "name")
				require.Equal(t, selectors[name] != nil, matcher.Remove(name))
				delete(selectors, name)
			},
			"put group": func(t *rapid.T) {
				g := anyGroup.Draw(t, "group")
				matcher.PutGroup(g)
				m.groups[g.Name] = g
			},
			"remove group": func(t *rapid.T) {
				name := anyWord.Draw(t, "name")
				matcher.RemoveGroup(name)
				delete(m.groups, name)
			},
			"": func(t *rapid.T) {
				require.Equal(t, len(selectors), matcher.Len())
				n := anyNode.Draw(t, "node")
				var want []string
				for _, name := range slices.Sorted(maps.Keys(selectors)) {
					if m.matches(n, selectors[name]) {
						want = append(want, name)
					}
				}
				require.Equal(t, want, matcher.Match(n))
			},
		})
	})
}

// A large index has sets of both forms, small and large queries, and selections
// that mix old nodes with new ones in reused slots.
func TestALargeIndexAgreesWithAScanUnderChurn(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pick := func(n int) string { return fmt.Sprint(r.IntN(n)) }
	x, m := indexOf(), newModel()
	for _, changes := range []int{80_000, 10, 1000, 10_000} {
		for range changes {
			id := pick(200_000)
			if r.IntN(4) == 0 {
				x.Remove(id)
				delete(m.nodes, id)
				continue
			}
			m.nodes[id] = target.Node{ID: id, Tags: map[string]string{"few": pick(3), "some": pick(40), "many": pick(30_000)}}
			x.Put(m.nodes[id])
		}
		for _, s := range []target.Selector{
			target.Tag("many", pick(30_000), pick(30_000), pick(30_000)).And(target.Tag("few", "0", "1")),
			target.Tag("some", pick(40), pick(40), pick(40)).And(target.Tag("few", "0", "2")),
			target.Tag("few", "1").And(target.All()),
			target.Tag("many", pick(30_000), pick(30_000), pick(30_000)).Except(target.Tag("few", "0"), target.IDs(pick(200_000))),
			target.Tag("few", "1").Except(target.Tag("some", pick(40)).And(target.TagKey("many"))),
		} {
			require.Equal(t, m.selection(s).IDs, selected(t, x, s), "%v", s)
		}
	}
}

func TestAValueThatBecomesRareOrCommonKeepsItsNodes(t *testing.T) {
	x, m := indexOf(), newModel()
	for _, tagged := range []func(int) bool{
		func(i int) bool { return i < 70 },
		func(i int) bool { return i < 70 || i == 39_999 },
		func(i int) bool { return i%50 == 0 },
		func(i int) bool { return i%5000 == 0 },
	} {
		for i := range 40_000 {
			n := target.Node{ID: fmt.Sprint(i)}
			if tagged(i) {
				n.Tags = map[string]string{"k": "v"}
			}
			m.nodes[n.ID] = n
			x.Put(n)
		}
		require.Equal(t, m.selection(target.Tag("k", "v")).IDs, selected(t, x, target.Tag("k", "v")))
	}
}

func TestMalformedExclusionsAreRefused(t *testing.T) {
	for problem, s := range map[string]target.Selector{
		"only excludes":                target.Selector{}.Except(target.IDs("a")),
		"Target[1].Except[0].Values":   target.All().Except(target.IDs()),
		"the selector is empty":        target.All().Except(nil),
		"an exclusion of its own":      target.All().Except(target.All().Except(target.IDs("a"))),
		`kind "all" excludes nothing`:  {{Kind: target.KindAll, Except: target.IDs("a")}},
		"2 resource groups, and the m": target.All().Except(target.InGroup("a").And(target.InGroup("b"))),
	} {
		require.ErrorContains(t, target.Limits{}.Check(s), problem)
	}
	require.NoError(t, target.Limits{}.Check(target.InGroup("a").Except(target.InGroup("b"))))
}
