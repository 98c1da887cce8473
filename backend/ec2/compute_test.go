package ec2_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/ec2"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/target"
)

// launch returns the IDs of n new instances, once they are visibly running.
func (s *server) launch(t *testing.T, n int) (ids []string) {
	t.Helper()
	result, err := s.compute.Launch(t.Context(), request(n))
	require.NoError(t, err)
	for _, in := range result.Instances {
		ids = append(ids, in.ID)
	}
	s.sleep(t)(2 * time.Minute)
	s.then()
	return ids
}

func TestConfigErrorsNameTheField(t *testing.T) {
	client := newServer(t).client
	for field, cfg := range map[string]ec2.ComputeConfig{
		"Client":        {},
		"Staleness":     {Client: client, Staleness: -1},
		"TokenLifetime": {Client: client, TokenLifetime: time.Minute},
	} {
		_, err := ec2.NewCompute(cfg)
		assert.ErrorContains(t, err, field+": ")
	}
	_, err := ec2.NewInventory(ec2.InventoryConfig{})
	assert.ErrorContains(t, err, "Client: ")
}

func TestListPagesPastAnEmptyPageAndAThrottle(t *testing.T) {
	s := newServer(t)
	s.launch(t, 5)
	s.then(ok("<nextToken>0</nextToken>"), reply{}, refusal(503, "RequestLimitExceeded", ""))
	listed, err := s.compute.List(t.Context(), backend.Filter{})
	require.NoError(t, err)
	assert.Len(t, listed, 5)
	assert.Len(t, s.received(), 5)
}

func TestListFailsWholeWhenAPageDoes(t *testing.T) {
	s := newServer(t)
	s.launch(t, 5)
	throttle := refusal(503, "RequestLimitExceeded", "")
	s.then(reply{}, throttle, throttle, throttle)
	listed, err := s.compute.List(t.Context(), backend.Filter{})
	require.ErrorIs(t, err, backend.ErrThrottled)
	assert.Empty(t, listed)
}

func TestTagFiltersAreText(t *testing.T) {
	s := newServer(t)
	_, err := s.compute.List(t.Context(), backend.Filter{Tags: map[string]string{"name": `*a?\`}})
	require.NoError(t, err)
	assert.Equal(t, `\*a\?\\`, s.received()[0].Get("Filter.1.Value.1"))
}

func TestTerminateDropsUnknownIDsInOneMoreCall(t *testing.T) {
	s := newServer(t)
	ids := s.launch(t, 40)
	require.NoError(t, s.compute.Terminate(t.Context(), append(ids, "i-0000", "i-gone")))
	assert.Empty(t, s.Compute.Instances())
	assert.Len(t, s.received(), 2)
}

func TestTerminateFindsAnUnknownIDThatTheErrorDoesNotName(t *testing.T) {
	s := newServer(t)
	ids := s.launch(t, 4)
	s.then(refusal(400, "InvalidInstanceID.Malformed", "bad"))
	require.NoError(t, s.compute.Terminate(t.Context(), append(ids, "?")))
	assert.Empty(t, s.Compute.Instances())
}

func TestTerminateTakesAnyNumberOfIDs(t *testing.T) {
	s := newServer(t)
	require.NoError(t, s.compute.Terminate(t.Context(), s.launch(t, 1100)))
	assert.Empty(t, s.Compute.Instances())
}

func TestProtectedInstanceSparesNoOther(t *testing.T) {
	s := newServer(t)
	ids := s.launch(t, 9)
	s.Inject(memory.Fail(memory.OpTerminate, assert.AnError).On(ids[3]))
	err := s.compute.Terminate(t.Context(), ids)
	require.ErrorContains(t, err, "instance "+ids[3])
	require.ErrorIs(t, err, backend.ErrPermanent)
	assert.Len(t, s.Compute.Instances(), 1)
}

func TestAThrottlePartWayThroughATerminateIsReported(t *testing.T) {
	s := newServer(t)
	ids := s.launch(t, 501)
	throttle := refusal(503, "RequestLimitExceeded", "")
	s.then(reply{}, throttle, throttle, throttle)
	require.ErrorIs(t, s.compute.Terminate(t.Context(), ids), backend.ErrThrottled)
	assert.Len(t, s.Compute.Instances(), 1)
}

func TestStartSaysWhetherToWaitOrLookElsewhere(t *testing.T) {
	full := refusal(500, "InsufficientInstanceCapacity", "")
	s := newServer(t, full, full, full)
	require.ErrorIs(t, s.compute.Start(t.Context(), []string{"i-1"}), backend.ErrNoCapacity)

	ids := s.launch(t, 100)
	require.NoError(t, s.compute.Stop(t.Context(), ids))
	s.sleep(t)(2 * time.Minute)
	s.stopping = ids[40:]
	s.then()
	err := s.compute.Start(t.Context(), ids)
	require.ErrorContains(t, err, "60 of the instances are still stopping")
	require.NoError(t, promise(err))
	assert.Len(t, s.received(), 3)
	assert.Len(t, s.Compute.Instances(backend.Stopped), 60)

	s.stopping = nil
	require.NoError(t, s.compute.Start(t.Context(), ids))
	assert.Empty(t, s.Compute.Instances(backend.Stopped))
}

func TestLookUpsInOtherZonesWorkDuringADisruption(t *testing.T) {
	s := newServer(t)
	ids := s.launch(t, 3)
	s.disruptedZone = "us-east-1b"
	_, err := s.compute.List(t.Context(), backend.Filter{Tags: request(1).Tags})
	require.Error(t, err)
	listed, err := s.compute.List(t.Context(), backend.Filter{Tags: request(1).Tags, IDs: append(ids, "i-new")})
	require.NoError(t, err)
	assert.Len(t, listed, 3)

	s.disruptedZone = "us-east-1a"
	_, err = s.compute.List(t.Context(), backend.Filter{IDs: ids})
	require.Error(t, err, "instances in the disrupted zone are not reported as gone")
}

func TestAStoppedInstanceSaysWhy(t *testing.T) {
	s := newServer(t, ok("%s", reservation("<item><instanceId>i-1</instanceId><instanceState><name>stopping</name></instanceState>"+
		"<stateReason><message>Client.InstanceInitiatedShutdown</message></stateReason></item>")))
	listed, err := s.compute.List(t.Context(), backend.Filter{})
	require.NoError(t, err)
	assert.Equal(t, "Client.InstanceInitiatedShutdown", listed[0].Reason)
	assert.True(t, listed[0].Stopping)
}

func TestIdentityFollowsTheCredentials(t *testing.T) {
	s, credentials := newServer(t), aws.Credentials{AccessKeyID: "first", SecretAccessKey: "test"}
	options := s.client.Options()
	options.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return credentials, nil })
	compute, err := ec2.NewCompute(ec2.ComputeConfig{Client: sdk.New(options)})
	require.NoError(t, err)
	requireIdentity := func(want string, calls int) {
		t.Helper()
		identity, err := compute.Identity(t.Context())
		require.NoError(t, err)
		require.Equal(t, want, identity)
		require.Len(t, s.received(), calls)
	}
	requireIdentity("ec2/111122223333/us-east-1", 1)
	requireIdentity("ec2/111122223333/us-east-1", 1)

	credentials.AccessKeyID = "second"
	s.then(ok("<GetCallerIdentityResult><Account>444455556666</Account></GetCallerIdentityResult>"))
	requireIdentity("ec2/444455556666/us-east-1", 1)

	credentials.AccessKeyID, credentials.AccountID = "third", "777788889999"
	requireIdentity("ec2/777788889999/us-east-1", 1)
}

func TestImpairedReadsBothChecks(t *testing.T) {
	const status = "<item><instanceId>%s</instanceId><%[2]s><status>%s</status></%[2]s></item>"
	s := newServer(t,
		ok("<instanceStatusSet>%s%s</instanceStatusSet>", fmt.Sprintf(status, "i-1", "instanceStatus", "impaired"), fmt.Sprintf(status, "i-2", "instanceStatus", "initializing")),
		ok("<instanceStatusSet>%s%s</instanceStatusSet>", fmt.Sprintf(status, "i-3", "systemStatus", "impaired"), fmt.Sprintf(status, "i-other", "systemStatus", "impaired")),
	)
	impaired, err := s.compute.Impaired(t.Context(), []string{"i-1", "i-2", "i-3", "i-4"})
	require.NoError(t, err)
	assert.Equal(t, []string{"i-1", "i-3"}, impaired)
}

func TestMarkedSpotInstanceHasTwoMinutes(t *testing.T) {
	const item = "<item><instanceId>%s</instanceId><status><code>%s</code><updateTime>2026-01-01T10:00:00.000Z</updateTime></status></item>"
	for _, code := range []string{"marked-for-termination", "instance-terminated-by-experiment"} {
		s := newServer(t, ok("<spotInstanceRequestSet>"+item+item+"</spotInstanceRequestSet>", "i-1", code, "i-2", "fulfilled"))
		notices, err := s.compute.Interruptions(t.Context())
		require.NoError(t, err)
		assert.Contains(t, list(s.received()[0], "Filter.1.Value.%d"), code)
		assert.Equal(t, []backend.Interruption{{ID: "i-1", At: time.Date(2026, 1, 1, 10, 2, 0, 0, time.UTC)}}, notices)
	}
}

func TestInventoryOffersOnlyRunningInstancesForCommands(t *testing.T) {
	var items strings.Builder
	for _, state := range []string{"pending", "running", "stopping", "stopped", "shutting-down", "terminated"} {
		fmt.Fprintf(&items, "<item><instanceId>%s</instanceId><instanceState><name>%[1]s</name></instanceState>"+
			"<privateIpAddress>10.0.0.1</privateIpAddress><ipAddress>192.0.2.1</ipAddress></item>", state)
	}
	for public, address := range map[bool]string{false: "10.0.0.1", true: "192.0.2.1"} {
		inventory, err := ec2.NewInventory(ec2.InventoryConfig{Client: newServer(t, ok("%s", reservation(items.String()))).client, PublicAddress: public})
		require.NoError(t, err)
		listing, err := inventory.Inventory(t.Context())
		require.NoError(t, err)
		var want []target.Node
		for _, id := range []string{"pending", "running", "stopping", "stopped"} {
			want = append(want, target.Node{ID: id, Tags: map[string]string{}, Type: ec2.NodeType, Address: address, Offline: id != "running"})
		}
		assert.Equal(t, want, listing.Nodes)
	}
}
