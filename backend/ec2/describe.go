package ec2

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/fleetkit/fleetkit/backend"
)

const (
	// pageSize is the most results that EC2 returns at a time.
	pageSize = 1000
	// filterBatch is the most values that EC2 takes in the filters of one call.
	filterBatch = 200
)

// reader lists instances, for both Compute and Inventory.
type reader struct {
	client        *sdk.Client
	publicAddress bool
}

// describe asks for IDs through InstanceIds and not through a filter, because
// only that form works while a zone is disrupted. It allows no page size.
func (r reader) describe(ctx context.Context, filter backend.Filter) ([]backend.Instance, error) {
	var found []backend.Instance
	seen := map[string]bool{}
	read := func(input *sdk.DescribeInstancesInput) error {
		return eachPage(ctx, sdk.NewDescribeInstancesPaginator(r.client, input), func(page *sdk.DescribeInstancesOutput) {
			for _, reservation := range page.Reservations {
				for i := range reservation.Instances {
					if in := r.instance(&reservation.Instances[i]); !seen[in.ID] && in.HasTags(filter.Tags) {
						found, seen[in.ID] = append(found, in), true
					}
				}
			}
		})
	}

	var err error
	if len(filter.IDs) > 0 {
		err = byID(filter.IDs, func(ids []string) error { return read(&sdk.DescribeInstancesInput{InstanceIds: ids}) })
	} else {
		input := &sdk.DescribeInstancesInput{MaxResults: aws.Int32(pageSize)}
		for _, key := range slices.Sorted(maps.Keys(filter.Tags)) {
			input.Filters = append(input.Filters, exactly("tag:"+key, filter.Tags[key]))
		}
		err = read(input)
	}
	if err != nil {
		return nil, err
	}
	return found, nil
}

func (r reader) instance(from *types.Instance) backend.Instance {
	in := backend.Instance{
		ID:      aws.ToString(from.InstanceId),
		State:   backend.Booting,
		Subnet:  aws.ToString(from.SubnetId),
		Type:    string(from.InstanceType),
		Market:  backend.OnDemand,
		Address: aws.ToString(cmp.Or(from.PrivateIpAddress, from.Ipv6Address)),
		Tags:    make(map[string]string, len(from.Tags)),
	}
	if r.publicAddress {
		in.Address = aws.ToString(cmp.Or(from.PublicIpAddress, from.Ipv6Address))
	}
	if from.State != nil {
		in.State = cmp.Or(states[from.State.Name], in.State)
		in.Stopping = from.State.Name == types.InstanceStateNameStopping
	}
	if from.StateReason != nil && (in.State == backend.Stopped || in.State == backend.Terminated) {
		in.Reason = aws.ToString(from.StateReason.Message)
	}
	if from.Placement != nil {
		in.Zone = aws.ToString(from.Placement.AvailabilityZone)
	}
	if from.InstanceLifecycle == types.InstanceLifecycleTypeSpot {
		in.Market = backend.Spot
	}
	for _, tag := range from.Tags {
		in.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return in
}

var states = map[types.InstanceStateName]backend.InstanceState{
	types.InstanceStateNamePending:      backend.Booting,
	types.InstanceStateNameRunning:      backend.Running,
	types.InstanceStateNameStopping:     backend.Stopped,
	types.InstanceStateNameStopped:      backend.Stopped,
	types.InstanceStateNameShuttingDown: backend.Terminated,
	types.InstanceStateNameTerminated:   backend.Terminated,
}

var escapeWildcards = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`)

// exactly returns a filter that takes the values as text, not as patterns.
func exactly(name string, values ...string) types.Filter {
	filter := types.Filter{Name: &name}
	for _, v := range values {
		filter.Values = append(filter.Values, escapeWildcards.Replace(v))
	}
	return filter
}

type paginator[Page any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*sdk.Options)) (Page, error)
}

func eachPage[Page any](ctx context.Context, pages paginator[Page], read func(Page)) error {
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return classify(err)
		}
		read(page)
	}
	return nil
}
