package ec2_test

import (
	"context"
	"errors"
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/ec2"
	"github.com/fleetkit/fleetkit/backend/memory"
)

// newClient returns a client that can reach only the endpoint, and that makes
// the SDK's usual three attempts without pausing.
func newClient(t *testing.T, endpoint string) *sdk.Client {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	return sdk.New(sdk.Options{
		Region:       "us-east-1",
		BaseEndpoint: &endpoint,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"}, nil
		}),
		Retryer: retry.NewStandard(func(o *retry.StandardOptions) {
			o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
		}),
	})
}

// server speaks EC2's query protocol on loopback. It gives scripted replies
// first, and otherwise acts on a simulated provider whose listings lag by a
// minute and come two instances to a page.
type server struct {
	*memory.World
	client  *sdk.Client
	compute *ec2.Compute

	mu       sync.Mutex
	script   []reply
	requests []url.Values
	denied   string

	// Tests set these between calls.
	disruptedZone string
	stopping      []string // IDs
}

// A reply with no status is left to the simulation.
type reply struct {
	status int
	body   string
	drop   bool // hang up in place of answering
}

func ok(format string, args ...any) reply {
	return reply{status: http.StatusOK, body: "<ActionResponse>" + fmt.Sprintf(format, args...) + "</ActionResponse>"}
}

func refusal(status int, code, message string) reply {
	return reply{status: status, body: fmt.Sprintf("<Response><Errors><Error><Code>%s</Code><Message>%s</Message></Error></Errors></Response>", code, message)}
}

func newServer(t *testing.T, script ...reply) *server {
	s := &server{script: script, World: memory.New(memory.Config{
		BootTime: 30 * time.Second, Staleness: time.Minute, Subnets: map[string]string{"subnet-1": "us-east-1a"},
	})}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ParseForm() != nil {
			return // the client gave up
		}
		answer := s.next(r.PostForm)
		if answer.status == 0 {
			simulated := s.simulate(r.Context(), r.PostForm)
			answer.status, answer.body = simulated.status, simulated.body
		}
		if answer.drop {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(answer.status)
		_, _ = w.Write([]byte(strings.ReplaceAll(answer.body, "ActionResponse>", html.EscapeString(r.PostForm.Get("Action"))+"Response>")))
	}))
	t.Cleanup(listener.Close)
	s.client = newClient(t, listener.URL)
	var err error
	s.compute, err = ec2.NewCompute(ec2.ComputeConfig{Client: s.client, Staleness: time.Minute})
	require.NoError(t, err)
	return s
}

func (s *server) then(replies ...reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script, s.requests = replies, nil
}

func (s *server) next(form url.Values) (r reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, form)
	if len(s.script) > 0 {
		r, s.script = s.script[0], s.script[1:]
	}
	return r
}

// received returns the requests since the script was last set.
func (s *server) received() []url.Values {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// deny makes changes to an instance fail as if it did not exist.
func (s *server) deny(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.denied = id
}

func (s *server) knows(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, exists := s.Compute.Instance(id)
	return exists && id != s.denied
}

func (s *server) sleep(t *testing.T) func(time.Duration) {
	return func(d time.Duration) { assert.NoError(t, s.Advance(t.Context(), d)) }
}

func (s *server) simulate(ctx context.Context, form url.Values) reply {
	switch form.Get("Action") {
	case "CreateFleet":
		return s.createFleet(ctx, form)
	case "DescribeInstances":
		return s.describeInstances(ctx, form)
	case "TerminateInstances":
		return s.change(ctx, form, s.Compute.Terminate)
	case "StopInstances":
		return s.change(ctx, form, s.Compute.Stop)
	case "CreateTags", "DeleteTags":
		return s.retag(ctx, form)
	case "GetCallerIdentity":
		return ok("<GetCallerIdentityResult><Account>111122223333</Account></GetCallerIdentityResult>")
	case "StartInstances":
		if slices.ContainsFunc(list(form, "InstanceId.%d"), func(id string) bool { return slices.Contains(s.stopping, id) }) {
			return refusal(http.StatusBadRequest, "IncorrectInstanceState", "An instance is not in a state from which it can be started.")
		}
		return s.change(ctx, form, s.Compute.Start)
	case "DescribeSubnets":
		if slices.Contains(list(form, "Filter.1.Value.%d"), "subnet-1") {
			return ok("<subnetSet><item><subnetId>subnet-1</subnetId><availabilityZone>us-east-1a</availabilityZone></item></subnetSet>")
		}
		return ok("")
	case "DescribeInstanceStatus", "DescribeSpotInstanceRequests":
		return ok("")
	}
	return refusal(http.StatusBadRequest, "InvalidAction", form.Get("Action"))
}

// list reads the members of a list, whose keys count from 1.
func list(form url.Values, keyFormat string) (values []string) {
	for i := 1; form.Has(fmt.Sprintf(keyFormat, i)); i++ {
		values = append(values, form.Get(fmt.Sprintf(keyFormat, i)))
	}
	return values
}

func number(s string) int {
	f, _ := strconv.ParseFloat(s, 64)
	return int(f)
}

func (s *server) createFleet(ctx context.Context, form url.Values) reply {
	const override = "LaunchTemplateConfigs.1.Overrides.1."
	req := backend.LaunchRequest{
		Token: form.Get("ClientToken"), Zone: form.Get(override + "AvailabilityZone"), Subnet: form.Get(override + "SubnetId"),
		Market:   backend.Market(form.Get("TargetCapacitySpecification.DefaultTargetCapacityType")),
		Capacity: number(form.Get("TargetCapacitySpecification.TotalTargetCapacity")),
		Types:    []backend.TypeChoice{{Type: form.Get(override + "InstanceType"), Weight: number(form.Get(override + "WeightedCapacity"))}},
		Tags:     map[string]string{},
	}
	for i, key := range list(form, "TagSpecification.1.Tag.%d.Key") {
		req.Tags[key] = form.Get(fmt.Sprintf("TagSpecification.1.Tag.%d.Value", i+1))
	}
	switch {
	case req.Capacity > 10_000 || len(req.Tags) > 50:
		return refusal(http.StatusBadRequest, "InvalidParameterValue", "over a limit")
	case req.Zone == "us-east-1e":
		return fleetReply("", strings.Replace(fleetError(req.Types[0].Type, "InvalidFleetConfiguration"), ">no<",
			">Your requested instance type (m5.large) is not supported in your requested Availability Zone (us-east-1e).<", 1))
	}
	result, err := s.Compute.Launch(ctx, req)
	if errors.Is(err, backend.ErrPermanent) {
		return refusal(http.StatusBadRequest, "IdempotentParameterMismatch", "")
	}
	var instances, failures strings.Builder
	for _, in := range result.Instances {
		instances.WriteString(fleetInstances(in.Type, in.ID))
	}
	for _, f := range result.Failures {
		failures.WriteString(fleetError(f.Type, "InsufficientInstanceCapacity"))
	}
	return fleetReply(instances.String(), failures.String())
}

func fleetReply(instances, failures string) reply {
	return ok("<fleetId>fleet-1</fleetId><fleetInstanceSet>%s</fleetInstanceSet><errorSet>%s</errorSet>", instances, failures)
}

func fleetInstances(instanceType string, ids ...string) string {
	return fmt.Sprintf("<item><instanceType>%s</instanceType><instanceIds><item>%s</item></instanceIds></item>", instanceType, strings.Join(ids, "</item><item>"))
}

func fleetError(instanceType, code string) string {
	return fmt.Sprintf("<item><errorCode>%s</errorCode><errorMessage>no</errorMessage><launchTemplateAndOverrides>"+
		"<overrides><instanceType>%s</instanceType></overrides></launchTemplateAndOverrides></item>", code, instanceType)
}

func (s *server) describeInstances(ctx context.Context, form url.Values) reply {
	ids := list(form, "InstanceId.%d")
	instances, _ := s.Compute.List(ctx, backend.Filter{IDs: ids})
	unknown := slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		return slices.ContainsFunc(instances, func(in backend.Instance) bool { return in.ID == id })
	})
	disrupted := func(in backend.Instance) bool { return in.Zone == s.disruptedZone }
	switch {
	case len(ids) > 0 && form.Has("MaxResults"):
		return refusal(http.StatusBadRequest, "InvalidParameterCombination", "")
	case len(unknown) > 0:
		return notFound(unknown)
	case s.disruptedZone != "" && (len(ids) == 0 || slices.ContainsFunc(instances, disrupted)):
		return refusal(http.StatusServiceUnavailable, "Unavailable", "")
	}
	values := 0
	for i, name := range list(form, "Filter.%d.Name") {
		patterns := list(form, "Filter."+strconv.Itoa(i+1)+".Value.%d")
		values += len(patterns)
		instances = slices.DeleteFunc(instances, func(in backend.Instance) bool {
			value := in.ID
			if key, isTag := strings.CutPrefix(name, "tag:"); isTag {
				value = in.Tags[key]
			}
			return !slices.ContainsFunc(patterns, func(pattern string) bool { matched, _ := path.Match(pattern, value); return matched })
		})
	}
	if values > 200 {
		return refusal(http.StatusBadRequest, "FilterLimitExceeded", "")
	}
	var items strings.Builder
	first, next := number(form.Get("NextToken")), ""
	if len(ids) == 0 && first+2 < len(instances) {
		instances, next = instances[:first+2], fmt.Sprintf("<nextToken>%d</nextToken>", first+2)
	}
	for _, in := range instances[first:] {
		if slices.Contains(s.stopping, in.ID) {
			in.State = "stopping"
		}
		items.WriteString(instanceXML(in))
	}
	return ok("%s%s", reservation(items.String()), next)
}

func reservation(instances string) string {
	return "<reservationSet><item><instancesSet>" + instances + "</instancesSet></item></reservationSet>"
}

func instanceXML(in backend.Instance) string {
	var extra strings.Builder
	if in.Market == backend.Spot {
		extra.WriteString("<instanceLifecycle>spot</instanceLifecycle>")
	}
	extra.WriteString("<tagSet>")
	for _, key := range slices.Sorted(maps.Keys(in.Tags)) {
		fmt.Fprintf(&extra, "<item><key>%s</key><value>%s</value></item>", html.EscapeString(key), html.EscapeString(in.Tags[key]))
	}
	return fmt.Sprintf("<item><instanceId>%s</instanceId><instanceState><name>%s</name></instanceState><instanceType>%s</instanceType>"+
		"<placement><availabilityZone>%s</availabilityZone></placement><subnetId>%s</subnetId>%s</tagSet></item>",
		in.ID, strings.Replace(string(in.State), "booting", "pending", 1), in.Type, in.Zone, in.Subnet, extra.String())
}

// change fails as a whole for one unknown ID, as EC2 does.
func (s *server) change(ctx context.Context, form url.Values, apply func(context.Context, []string) error) reply {
	ids := append(list(form, "InstanceId.%d"), list(form, "ResourceId.%d")...)
	unknown := slices.DeleteFunc(slices.Clone(ids), s.knows)
	switch {
	case len(ids) == 0 || len(ids) > 1000:
		return refusal(http.StatusBadRequest, "InvalidParameterCombination", "")
	case len(unknown) > 0:
		return notFound(unknown)
	case apply(ctx, ids) != nil:
		return refusal(http.StatusBadRequest, "OperationNotPermitted", "")
	}
	return ok("")
}

func notFound(ids []string) reply {
	return refusal(http.StatusBadRequest, "InvalidInstanceID.NotFound", "The instance IDs '"+strings.Join(ids, ", ")+"' do not exist")
}

func (s *server) retag(ctx context.Context, form url.Values) reply {
	keys := list(form, "Tag.%d.Key")
	if len(keys) == 0 {
		return refusal(http.StatusBadRequest, "MissingParameter", "DeleteTags would remove every tag")
	}
	return s.change(ctx, form, func(ctx context.Context, ids []string) error {
		if form.Get("Action") == "DeleteTags" {
			return s.Compute.Retag(ctx, ids, nil, keys)
		}
		set := map[string]string{}
		for i, value := range list(form, "Tag.%d.Value") {
			set[keys[i]] = value
		}
		return s.Compute.Retag(ctx, ids, set, nil)
	})
}
