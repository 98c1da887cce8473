package ec2_test

import (
	"crypto/rand"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/backendtest"
	"github.com/fleetkit/fleetkit/backend/ec2"
	"github.com/fleetkit/fleetkit/backend/memory"
)

func request(capacity int) backend.LaunchRequest {
	return backend.LaunchRequest{
		Token: rand.Text(), Zone: "us-east-1a", Subnet: "subnet-1", Market: backend.OnDemand, Capacity: capacity,
		Types: []backend.TypeChoice{{Type: "m5.large", Weight: 1, Template: backend.Template{ID: "web"}}},
		Tags:  map[string]string{"group": "web"},
	}
}

func TestComputeConforms(t *testing.T) {
	for _, market := range []backend.Market{backend.OnDemand, backend.Spot} {
		t.Run(string(market), func(t *testing.T) {
			backendtest.Compute(t, func(t *testing.T) backendtest.ComputeFixture {
				s, req := newServer(t), request(1)
				req.Market = market
				return backendtest.ComputeFixture{
					Compute: s.compute, Request: req, Sleep: s.sleep(t),
					Limit: func(n int) { s.Inject(memory.PartialLaunch(n)) },
				}
			})
		})
	}
}

func TestInventoryConforms(t *testing.T) {
	backendtest.Inventory(t, func(t *testing.T) backendtest.InventoryFixture {
		s := newServer(t)
		inventory, err := ec2.NewInventory(ec2.InventoryConfig{Client: s.client})
		require.NoError(t, err)
		return backendtest.InventoryFixture{
			Inventory: inventory,
			Sleep:     s.sleep(t),
			Add: func(tags map[string]string) string {
				req := request(1)
				req.Tags = tags
				result, err := s.compute.Launch(t.Context(), req)
				require.NoError(t, err)
				return result.Instances[0].ID
			},
			Remove: func(id string) { s.Compute.Kill(id) },
			Break: func() {
				s.sleep(t)(s.compute.Traits().Staleness)
				s.then(reply{}, refusal(http.StatusForbidden, "UnauthorizedOperation", "on the second page"))
			},
		}
	})
}
