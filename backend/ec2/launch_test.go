package ec2_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/ec2"
)

// promise returns the backend error that err wraps, or nil if it has none.
func promise(err error) error {
	for _, kind := range []error{backend.ErrQuota, backend.ErrNoCapacity, backend.ErrThrottled, backend.ErrNotFound, backend.ErrUnreachable, backend.ErrPermanent} {
		if errors.Is(err, kind) {
			return kind
		}
	}
	return nil
}

func TestLaunchSendsAnInstantFleet(t *testing.T) {
	s := newServer(t, fleetReply("", ""))
	web, arm := backend.Template{ID: "lt-0123456789abcdef0", Version: "3"}, backend.Template{ID: "lt-arm", Data: map[string]string{"image": "ami-1"}}
	_, err := s.compute.Launch(t.Context(), backend.LaunchRequest{
		Token: "t-1", Zone: "us-east-1a", Subnet: "subnet-1", Market: backend.Spot, Capacity: 7,
		Strategy: backend.LowestPrice, SpotPools: 2, MaxPrice: 0.025, Tags: map[string]string{"b": "x&y=z", "a": ""},
		Types: []backend.TypeChoice{{Type: "m5.xlarge", Weight: 2, Template: web}, {Weight: 1, Template: arm}, {Type: "m5.large", Weight: 1, Template: web}},
	})
	require.NoError(t, err)

	want := map[string]string{
		"Action": "CreateFleet", "Version": "2016-11-15", "Type": "instant", "ClientToken": "t-1",
		"TargetCapacitySpecification.TotalTargetCapacity":       "7",
		"TargetCapacitySpecification.DefaultTargetCapacityType": "spot",
		"OnDemandOptions.AllocationStrategy":                    "lowest-price",
		"SpotOptions.AllocationStrategy":                        "lowest-price",
		"SpotOptions.InstancePoolsToUseCount":                   "2",
		"TagSpecification.1.ResourceType":                       "instance",
		"TagSpecification.1.Tag.1.Key":                          "a",
		"TagSpecification.1.Tag.1.Value":                        "",
		"TagSpecification.1.Tag.2.Key":                          "b",
		"TagSpecification.1.Tag.2.Value":                        "x&y=z",

		"LaunchTemplateConfigs.1.LaunchTemplateSpecification.LaunchTemplateId":   "lt-0123456789abcdef0",
		"LaunchTemplateConfigs.1.LaunchTemplateSpecification.Version":            "3",
		"LaunchTemplateConfigs.2.LaunchTemplateSpecification.LaunchTemplateName": "lt-arm",
		"LaunchTemplateConfigs.2.LaunchTemplateSpecification.Version":            "$Default",
		"LaunchTemplateConfigs.1.Overrides.1.InstanceType":                       "m5.xlarge",
		"LaunchTemplateConfigs.2.Overrides.1.ImageId":                            "ami-1",
		"LaunchTemplateConfigs.1.Overrides.2.InstanceType":                       "m5.large",
	}
	for _, o := range []struct{ at, priority, weight string }{{"1.Overrides.1.", "0", "2"}, {"2.Overrides.1.", "1", "1"}, {"1.Overrides.2.", "2", "1"}} {
		at := "LaunchTemplateConfigs." + o.at
		want[at+"Priority"], want[at+"WeightedCapacity"] = o.priority, o.weight
		want[at+"AvailabilityZone"], want[at+"SubnetId"], want[at+"MaxPrice"] = "us-east-1a", "subnet-1", "0.025"
	}
	got := map[string]string{}
	for key, values := range s.received()[0] {
		got[key] = values[0]
	}
	assert.Equal(t, want, got)
}

func TestLaunchTellsAZonesIDFromItsName(t *testing.T) {
	for zone, want := range map[string][2]string{
		"us-east-1a":       {"us-east-1a", ""},
		"us-west-2-lax-1a": {"us-west-2-lax-1a", ""},
		"use1-az4":         {"", "use1-az4"},
		"usw2-lax1-az1":    {"", "usw2-lax1-az1"},
	} {
		s, req := newServer(t, fleetReply("", "")), request(1)
		req.Zone = zone
		_, err := s.compute.Launch(t.Context(), req)
		require.NoError(t, err)
		const at = "LaunchTemplateConfigs.1.Overrides.1."
		form := s.received()[0]
		assert.Equal(t, want, [2]string{form.Get(at + "AvailabilityZone"), form.Get(at + "AvailabilityZoneId")})
	}
}

func TestLaunchNamesBothStrategies(t *testing.T) {
	for strategy, want := range map[backend.Strategy][2]string{
		"":                                   {"prioritized", "capacity-optimized-prioritized"},
		backend.Prioritized:                  {"prioritized", "capacity-optimized-prioritized"},
		backend.LowestPrice:                  {"lowest-price", "lowest-price"},
		backend.CapacityOptimized:            {"prioritized", "capacity-optimized"},
		backend.CapacityOptimizedPrioritized: {"prioritized", "capacity-optimized-prioritized"},
		backend.PriceCapacityOptimized:       {"prioritized", "price-capacity-optimized"},
	} {
		s, req := newServer(t), request(1)
		req.Strategy = strategy
		_, err := s.compute.Launch(t.Context(), req)
		require.NoError(t, err)
		form := s.received()[0]
		assert.Equal(t, want, [2]string{form.Get("OnDemandOptions.AllocationStrategy"), form.Get("SpotOptions.AllocationStrategy")}, strategy)
	}
}

func TestLaunchKeepsInstancesThatComeWithErrors(t *testing.T) {
	s := newServer(t, fleetReply(
		fleetInstances("m5.large", "i-1", "i-2")+fleetInstances("m4.large", "i-3"),
		fleetError("c5.large", "InsufficientInstanceCapacity")+fleetError("c4.large", "VcpuLimitExceeded")+
			fleetError("r5.large", "RequestLimitExceeded")+fleetError("r4.large", "InvalidAMIID.NotFound")+fleetError("", "InternalError"),
	))
	result, err := s.compute.Launch(t.Context(), request(3))
	require.NoError(t, err)
	require.Len(t, result.Instances, 3)
	assert.Equal(t, backend.Instance{
		ID: "i-3", State: backend.Booting, Zone: "us-east-1a", Subnet: "subnet-1", Type: "m4.large", Market: backend.OnDemand,
		Tags: map[string]string{"group": "web"},
	}, result.Instances[2])

	for i := range result.Failures {
		result.Failures[i].Err = promise(result.Failures[i].Err)
	}
	assert.Equal(t, []backend.LaunchFailure{
		{Type: "c5.large", Code: "InsufficientInstanceCapacity", Err: backend.ErrNoCapacity},
		{Type: "c4.large", Code: "VcpuLimitExceeded", Err: backend.ErrQuota},
		{Type: "r5.large", Code: "RequestLimitExceeded", Err: backend.ErrThrottled},
		{Type: "r4.large", Code: "InvalidAMIID.NotFound", Err: backend.ErrPermanent},
		{Code: "InternalError"},
	}, result.Failures)
}

func TestLaunchIsSentOnceAndPromisesOnlyWhatIsCertain(t *testing.T) {
	for name, c := range map[string]struct {
		reply reply
		want  error
	}{
		"throttle":            {refusal(503, "RequestLimitExceeded", ""), backend.ErrThrottled},
		"no capacity":         {refusal(500, "InsufficientInstanceCapacity", ""), backend.ErrNoCapacity},
		"quota":               {refusal(400, "MaxSpotInstanceCountExceeded", ""), backend.ErrQuota},
		"disk quota":          {refusal(400, "VolumeLimitExceeded", ""), backend.ErrQuota},
		"a bad fleet":         {refusal(400, "InvalidFleetConfiguration", "duplicate pools"), backend.ErrPermanent},
		"no such template":    {refusal(400, "InvalidLaunchTemplateName.NotFoundException", ""), backend.ErrPermanent},
		"changed parameters":  {refusal(400, "IdempotentParameterMismatch", ""), backend.ErrPermanent},
		"no permission":       {refusal(403, "UnauthorizedOperation", ""), backend.ErrPermanent},
		"expired credentials": {refusal(400, "RequestExpired", ""), backend.ErrUnreachable},
		"still under way":     {refusal(400, "IdempotentCallInProgress", ""), nil},
		"server error":        {refusal(500, "InternalError", ""), nil},
		"a proxy's timeout":   {reply{status: 408, body: "timed out"}, nil},
		"an empty reply":      {reply{status: 200}, nil},
		"a cut reply":         {reply{status: 200, body: "<ActionResponse><fleetId>fleet-1</fleetId><fleetInstanceSet><item>"}, nil},
		"a lost reply":        {reply{drop: true}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t, c.reply)
			_, err := s.compute.Launch(t.Context(), request(1))
			require.Error(t, err)
			assert.Equal(t, c.want, promise(err), err)
			assert.Len(t, s.received(), 1)
		})
	}
}

func TestRefusedConnectionIsUnreachable(t *testing.T) {
	closed := httptest.NewServer(http.NotFoundHandler())
	closed.Close()
	compute, err := ec2.NewCompute(ec2.ComputeConfig{Client: newClient(t, closed.URL)})
	require.NoError(t, err)
	_, err = compute.Launch(t.Context(), request(1))
	assert.ErrorIs(t, err, backend.ErrUnreachable)
}

func TestLostReplyIsRecoveredBeforeTheInstancesAreVisible(t *testing.T) {
	s, req := newServer(t, reply{drop: true}), request(2)
	req.Tags = map[string]string{"a": "1", "b": "2", "c": "3", "d": "4"}
	_, err := s.compute.Launch(t.Context(), req)
	require.Error(t, err)
	result, err := s.compute.Launch(t.Context(), req)
	require.NoError(t, err)
	assert.Equal(t, s.received()[0], s.received()[1])
	assert.Equal(t, 2, s.Compute.Launched())

	byID := backend.Filter{IDs: []string{result.Instances[0].ID, result.Instances[1].ID}}
	for _, want := range []int{0, 2} {
		listed, err := s.compute.List(t.Context(), byID)
		require.NoError(t, err)
		assert.Len(t, listed, want)
		s.sleep(t)(time.Minute)
	}
}

func TestBadLaunchIsRefusedUnsent(t *testing.T) {
	for field, spoil := range map[string]func(*backend.LaunchRequest){
		"Token":                  func(r *backend.LaunchRequest) { r.Token = "" },
		"Capacity":               func(r *backend.LaunchRequest) { r.Capacity = 0 },
		"Types[0].Template.ID":   func(r *backend.LaunchRequest) { r.Types[0].Template.ID = "" },
		"Types[0].Template.Data": func(r *backend.LaunchRequest) { r.Types[0].Template.Data = map[string]string{"disk": "x"} },
	} {
		s, req := newServer(t), request(1)
		spoil(&req)
		_, err := s.compute.Launch(t.Context(), req)
		require.ErrorIs(t, err, backend.ErrPermanent)
		var invalid *fleetkit.FieldError
		require.ErrorAs(t, err, &invalid)
		assert.Equal(t, field, invalid.Field)
		assert.Empty(t, s.received())
	}
}

func TestATypeThatAZoneLacksIsALackOfCapacity(t *testing.T) {
	req := request(1)
	req.Zone, req.Subnet = "us-east-1e", ""
	result, err := newServer(t).compute.Launch(t.Context(), req)
	require.NoError(t, err)
	require.ErrorIs(t, result.Failures[0].Err, backend.ErrNoCapacity)
	assert.NotErrorIs(t, result.Failures[0].Err, backend.ErrPermanent)
}

func TestALargeLaunchIsSplitAndCanBeRepeated(t *testing.T) {
	s, req := newServer(t, reply{}, refusal(503, "RequestLimitExceeded", "")), request(25_000)
	req.Types[0].Weight = 900
	result, err := s.compute.Launch(t.Context(), req)
	require.Error(t, err)
	require.NoError(t, promise(err), "the first fleet exists")
	assert.Len(t, result.Instances, 12)

	for range 2 {
		s.then()
		result, err = s.compute.Launch(t.Context(), req)
		require.NoError(t, err)
		assert.Len(t, result.Instances, 28, "27 would not reach the capacity")
		assert.Len(t, s.received(), 3)
	}
	assert.Equal(t, 28, s.Compute.Launched())

	req.Token = "over-quota"
	s.then(reply{}, refusal(400, "VcpuLimitExceeded", ""))
	result, err = s.compute.Launch(t.Context(), req)
	require.NoError(t, err)
	assert.Len(t, result.Instances, 12)
	assert.ErrorIs(t, result.Failures[0].Err, backend.ErrQuota)
}

func TestTagsAreCheckedAgainstEC2sLimits(t *testing.T) {
	s, req := newServer(t), request(1)
	req.Tags = map[string]string{strings.Repeat("é", 128): strings.Repeat("é", 256)}
	for i := range 49 {
		req.Tags[strconv.Itoa(i)] = ""
	}
	require.NoError(t, s.compute.CheckLaunch(req))
	req.Tags["one more"] = ""
	for problem, tags := range map[string]map[string]string{
		"there are 51":   req.Tags,
		"1 to 128":       {strings.Repeat("k", 129): ""},
		"256 characters": {"k": strings.Repeat("v", 257)},
		"AWS reserves":   {"AWS:name": ""},
	} {
		req.Tags = tags
		assert.ErrorContains(t, s.compute.CheckLaunch(req), problem)
	}
}
