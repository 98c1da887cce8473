package fleet

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/fleetkit/fleetkit/fleet/internal/plan"
	"github.com/fleetkit/fleetkit/internal/check"
)

// The limits on a budget. They keep every product of a cost and a count in range.
const (
	maxBudgetName = 200
	maxCost       = 1_000_000
	maxShare      = 1_000_000
)

// Budget is a limit that groups share, in whole units of the host's choosing:
// vCPUs, GPUs, or cents an hour.
//
// If the limit is too small for one instance each, pools take turns of at least
// 2 minutes. A launch reserves for the dearest type that it can afford, and
// [Group.Launch] and [Group.Attach] take only free units. Instances that arrive
// without a launch count too, and can take a budget past its limit until some
// go: those of a group that joins, and lost or stray ones that turn up.
type Budget struct {
	// Name is 1 to 200 bytes of printable text.
	Name string
	// Limit is the most that the instances of all its groups may cost together,
	// from 1 to a billion. Lowering it removes no busy or protected instance, and
	// none of a plain group: nothing is launched until they fit.
	Limit int
}

// Validate returns a [fleetkit.FieldError] for the first field that is wrong.
func (b Budget) Validate() error {
	return cmp.Or(checkBudgetName(b.Name), check.Range("Limit", b.Limit, 1, maxSize))
}

func checkBudgetName(name string) error {
	return cmp.Or(check.Name("Name", name), check.Text("Name", name, maxBudgetName))
}

// BudgetShare is a group's part in a [Budget]. An instance costs from before it
// is launched until the provider confirms its end, in the warm pool too.
type BudgetShare struct {
	// Name is that of a budget that has been put.
	Name string
	// Share weighs the group against others when they want more than the limit:
	// one with a share of 2 gets twice the units of one with 1, the default.
	Share int `json:",omitzero"`
	// Cost is what an instance costs, up to a million. The default is 1.
	Cost int `json:",omitzero"`
	// TypeCosts replaces Cost for the instance types that it names. An instance
	// whose type or template has left the spec keeps its cost, unless named here.
	TypeCosts map[string]int `json:",omitempty"`
}

func (b BudgetShare) validate() error {
	if b.Name == "" && b.Share == 0 && b.Cost == 0 && len(b.TypeCosts) == 0 {
		return nil
	}
	err := cmp.Or(checkBudgetName(b.Name), check.Range("Share", b.Share, 0, maxShare), check.Range("Cost", b.Cost, 0, maxCost))
	for _, name := range slices.Sorted(maps.Keys(b.TypeCosts)) {
		field := fmt.Sprintf("TypeCosts[%q]", name)
		err = cmp.Or(err, check.Name(field, name), check.Range(field, b.TypeCosts[name], 1, maxCost))
	}
	return check.Under("Budget", err)
}

func (b BudgetShare) rules() plan.BudgetRules {
	return plan.BudgetRules{Name: b.Name, Share: cmp.Or(b.Share, 1), Cost: cmp.Or(b.Cost, 1), TypeCosts: b.TypeCosts}
}
