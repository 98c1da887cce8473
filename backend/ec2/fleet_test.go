package ec2_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet"
)

// EC2 denies knowing a new instance, and Terminate takes that for success, so
// it falls to the group to look again.
func TestGroupTerminatesAnInstanceThatEC2DidNotKnowYet(t *testing.T) {
	s, ctx := newServer(t), t.Context()
	groups, err := fleet.New(fleet.Config{Compute: s.compute, Store: s.Store, Clock: s.Clock})
	require.NoError(t, err)
	group, err := groups.Put(ctx, fleet.Spec{Name: "web", Max: 2, Subnets: []string{"subnet-1"}, Template: backend.Template{ID: "web"}})
	require.NoError(t, err)
	launched, err := group.Launch(ctx, fleet.LaunchRequest{Capacity: 1})
	require.NoError(t, err)

	id := launched.IDs()[0]
	s.deny(id)
	require.NoError(t, group.Terminate(ctx, id, fleet.TerminateOptions{Shrink: true, Force: true}))
	require.NoError(t, s.Advance(ctx, 20*time.Second, groups))
	require.Len(t, s.Compute.Instances(), 1)

	s.deny("")
	require.NoError(t, s.Advance(ctx, 15*time.Minute, groups))
	assert.Empty(t, s.Compute.Instances())
}
