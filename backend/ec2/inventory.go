package ec2

import (
	"context"
	"maps"

	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
	"github.com/fleetkit/fleetkit/target"
)

// NodeType is the type of every node that an [Inventory] lists. It is the name
// by which AWS's resource groups select instances.
const NodeType = "AWS::EC2::Instance"

// InventoryConfig configures an [Inventory].
type InventoryConfig struct {
	// Client is required.
	Client *sdk.Client
	// Tags limits the inventory to instances that have all of them. Empty
	// takes every instance in the client's region.
	Tags map[string]string
	// PublicAddress reports public addresses in place of private ones.
	PublicAddress bool
}

// Inventory is a [backend.Inventory] of EC2 instances. One that is booting or
// stopped is offline, and one that is terminated is left out. It has no
// resource groups.
type Inventory struct {
	reader
	tags map[string]string
}

var _ backend.Inventory = (*Inventory)(nil)

// NewInventory checks the configuration. It makes no call.
func NewInventory(cfg InventoryConfig) (*Inventory, error) {
	if err := check.That(cfg.Client != nil, "Client", "is required"); err != nil {
		return nil, err
	}
	return &Inventory{reader{cfg.Client, cfg.PublicAddress}, maps.Clone(cfg.Tags)}, nil
}

// Inventory implements [backend.Inventory].
func (v *Inventory) Inventory(ctx context.Context) (backend.Listing, error) {
	instances, err := v.describe(ctx, backend.Filter{Tags: v.tags})
	if err != nil {
		return backend.Listing{}, err
	}
	var nodes []target.Node
	for _, in := range instances {
		if in.State != backend.Terminated {
			nodes = append(nodes, target.Node{ID: in.ID, Tags: in.Tags, Type: NodeType, Address: in.Address, Offline: in.State != backend.Running})
		}
	}
	return backend.Listing{Nodes: nodes}, nil
}
