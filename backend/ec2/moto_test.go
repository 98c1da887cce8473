package ec2_test

import (
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/ec2"
	"github.com/fleetkit/fleetkit/internal/testenv"
)

// startMoto returns a client of a new moto server, and a request that suits it.
func startMoto(t *testing.T) (*sdk.Client, backend.LaunchRequest) {
	program := testenv.Program(t, "moto_server", "micromamba create -p /opt/moto -c conda-forge moto", "/opt/moto/bin/moto_server")
	address := testenv.FreeAddress(t)
	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	client := newClient(t, "http://"+address)
	cmd := exec.CommandContext(t.Context(), program, "-H", host, "-p", port)
	cmd.Env = append(os.Environ(), "MOTO_EC2_LOAD_DEFAULT_AMIS=false")
	testenv.Serve(t, cmd, address)

	_, err = client.CreateLaunchTemplate(t.Context(), &sdk.CreateLaunchTemplateInput{
		LaunchTemplateName: aws.String("web"),
		LaunchTemplateData: &types.RequestLaunchTemplateData{ImageId: aws.String("ami-12345678"), InstanceType: types.InstanceTypeT3Micro},
	})
	require.NoError(t, err)
	subnets, err := client.DescribeSubnets(t.Context(), nil)
	require.NoError(t, err)
	req := request(2)
	req.Subnet, req.Zone = *subnets.Subnets[1].SubnetId, *subnets.Subnets[1].AvailabilityZone
	return client, req
}

// Moto is an independent reading of the wire format. It ignores tokens and
// miscounts weights, so it cannot serve for the conformance suite. Nor can it
// filter spot requests by status, so interruptions are left out.
func TestAnInstancesLifeOnMoto(t *testing.T) {
	client, req := startMoto(t)
	ctx := t.Context()
	compute, err := ec2.NewCompute(ec2.ComputeConfig{Client: client})
	require.NoError(t, err)

	zones, err := compute.SubnetZones(ctx, []string{req.Subnet})
	require.NoError(t, err)
	assert.Equal(t, map[string]string{req.Subnet: req.Zone}, zones)

	result, err := compute.Launch(ctx, req)
	require.NoError(t, err)
	require.Len(t, result.Instances, 2)
	first, second := result.Instances[0], result.Instances[1]
	const unknown = "i-0123456789abcdef0"
	find := func(id string) backend.Instance {
		t.Helper()
		listed, err := compute.List(ctx, backend.Filter{IDs: []string{id, unknown}})
		require.NoError(t, err)
		require.Len(t, listed, 1)
		return listed[0]
	}
	listed := find(first.ID)
	assert.NotEmpty(t, listed.Address)
	assert.Subset(t, listed.Tags, req.Tags)
	first.State, first.Address, first.Tags = backend.Running, listed.Address, listed.Tags
	assert.Equal(t, first, listed)

	spot := req
	spot.Token, spot.Market, spot.Capacity, spot.Tags = "spot", backend.Spot, 1, map[string]string{"group": "batch"}
	result, err = compute.Launch(ctx, spot)
	require.NoError(t, err)
	require.Len(t, result.Instances, 1)
	assert.Equal(t, backend.Spot, find(result.Instances[0].ID).Market)
	impaired, err := compute.Impaired(ctx, []string{first.ID, unknown})
	require.NoError(t, err)
	assert.Empty(t, impaired)

	require.NoError(t, compute.Retag(ctx, []string{first.ID}, map[string]string{"a": "1", "b": "2"}, nil))
	require.NoError(t, compute.Retag(ctx, []string{first.ID}, nil, []string{"b"}))
	assert.Equal(t, "1", find(first.ID).Tags["a"])
	assert.NotContains(t, find(first.ID).Tags, "b")
	identity, err := compute.Identity(ctx)
	require.NoError(t, err)
	assert.Equal(t, "ec2/123456789012/us-east-1", identity)

	require.NoError(t, compute.Stop(ctx, []string{unknown, first.ID}))
	assert.Equal(t, backend.Stopped, find(first.ID).State)
	require.NoError(t, compute.Start(ctx, []string{unknown, first.ID}))
	assert.Equal(t, backend.Running, find(first.ID).State)
	for range 2 {
		require.NoError(t, compute.Terminate(ctx, []string{unknown, first.ID}))
		assert.Equal(t, backend.Terminated, find(first.ID).State)
	}

	inventory, err := ec2.NewInventory(ec2.InventoryConfig{Client: client, Tags: req.Tags})
	require.NoError(t, err)
	listing, err := inventory.Inventory(ctx)
	require.NoError(t, err)
	require.Len(t, listing.Nodes, 1)
	assert.Equal(t, second.ID, listing.Nodes[0].ID)

	req.Token, req.Types[0].Template.ID = "missing", "missing"
	_, err = compute.Launch(ctx, req)
	assert.ErrorIs(t, err, backend.ErrPermanent)
}
