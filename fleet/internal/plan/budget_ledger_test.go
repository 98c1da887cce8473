package plan

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var ledgerEpoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

func TestABudgetIsDividedByNeedAndThenByShare(t *testing.T) {
	for name, c := range map[string]struct {
		limit   int
		reports []Report
		want    []int
	}{
		"enough for all":            {16, []Report{{Want: 4}, {Want: 12}}, []int{4, 12}},
		"equal shares":              {16, []Report{{Want: 99, Need: 99}, {Want: 99, Need: 99, Step: 2}}, []int{8, 8}},
		"a double share":            {12, []Report{{Want: 99, Need: 99}, {Want: 99, Need: 99, Share: 2}}, []int{4, 8}},
		"an unused share":           {12, []Report{{Want: 2, Need: 2}, {Want: 99, Need: 99}}, []int{2, 10}},
		"needs before spares":       {12, []Report{{Want: 12, Need: 1, Share: 9}, {Want: 99, Need: 99}}, []int{1, 11}},
		"what cannot be given up":   {12, []Report{{Want: 10, Need: 10, Fixed: 10}, {Want: 99, Need: 99}}, []int{10, 2}},
		"a tiny share gets one":     {12, []Report{{Want: 99, Need: 99, Step: 4}, {Want: 99, Need: 99, Share: 1000}}, []int{4, 8}},
		"a remainder is not wasted": {11, []Report{{Want: 99, Need: 99, Step: 4}, {Want: 99, Need: 99}}, []int{4, 7}},
	} {
		t.Run(name, func(t *testing.T) {
			l := Ledger{Limit: c.limit}
			for _, r := range c.reports {
				r.Share, r.Step = max(r.Share, 1), max(r.Step, 1)
				l.Entries = append(l.Entries, &Entry{Report: r})
			}
			l.Allocate(ledgerEpoch)
			for i, e := range l.Entries {
				assert.Equal(t, c.want[i], e.Entitled)
				assert.Equal(t, c.want[i], e.Taken())
			}
		})
	}
}

// Groups learn their grants late, and their reports arrive late, twice and in
// any order.
func TestGroupsNeverHoldMoreThanTheLimitHoweverLateTheirReports(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		l := Ledger{Limit: 1 + random.IntN(40)}
		accounts, sent := make([]Account, 4), make([][]Report, 4)
		for range accounts {
			l.Entries = append(l.Entries, new(Entry))
		}
		for step := range 200 {
			i, now := random.IntN(len(accounts)), ledgerEpoch.Add(time.Duration(step)*10*time.Second)
			switch a := &accounts[i]; random.IntN(4) {
			case 0:
				a.Granted = l.Entries[i].Granted
			case 1:
				a.Returned += int64(random.IntN(a.held() + 1))
				want := a.held() + random.IntN(20)
				sent[i] = append(sent[i], Report{Returned: a.Returned, Share: 1 + i, Step: 1 + i, Want: want, Need: random.IntN(want + 1)})
			case 2:
				l.Reserve(l.Entries[i], 1+random.IntN(3), now)
			default:
				if len(sent[i]) > 0 {
					l.Entries[i].Accept(sent[i][random.IntN(len(sent[i]))], now)
					l.Allocate(now)
				}
			}
			held := 0
			for _, a := range accounts {
				held += a.held()
			}
			require.LessOrEqual(t, held, l.Limit, "seed %d", seed)
		}
	}
}
