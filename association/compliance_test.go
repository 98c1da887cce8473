package association_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/target"
)

func TestNonCompliantAgreesWithANewManagerAfterEveryChange(t *testing.T) {
	const nodes = 150
	targets := []target.Selector{target.Tag("env", "prod"), target.InGroup("web"), target.IDs(id(1), id(2), "missing")}
	eachInventory(t, nodes, func(r *rig) {
		random := rand.New(rand.NewPCG(1, 2))
		anyID := func() string { return id(random.IntN(nodes + 10)) }
		r.Executor.Script(func(backend.Command) memory.Outcome {
			return memory.Outcome{Duration: time.Minute, Result: backend.Result{ExitCode: random.IntN(2)}}
		})
		r.Inventory.PutGroup(target.Group{Name: "web"})
		r.put()
		changes := []func(){
			func() { r.Inventory.Put(prod(anyID())) },
			func() { r.Inventory.Put(offline(anyID())) },
			func() { r.Inventory.Put(target.Node{ID: anyID()}) },
			func() { r.Inventory.Remove(anyID()) },
			func() { r.advance(time.Minute) },
			func() { r.startByHand() },
		}
		for step := range 300 {
			switch {
			case step%50 == 49:
				r.put(targeting(targets[(step+1)/50%len(targets)]))
			case step%20 == 19:
				r.Inventory.PutGroup(target.Group{Name: "web", Members: []string{anyID(), anyID(), anyID()}})
			default:
				changes[random.IntN(len(changes))]()
			}
			fresh, err := association.New(r.config)
			require.NoError(r, err)
			require.Equal(r, all(r, fresh.NonCompliant), all(r, r.manager.NonCompliant), "step %d", step)
		}
	})
}
