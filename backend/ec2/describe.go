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
	// filterBatch keeps a call within EC2's 200 filter values, beside the 50
	// tags that an instance can have.
	filterBatch = 150
)

// reader lists instances, for both Compute and Inventory.
type reader struct {
	client        *sdk.Client
	publicAddress bool
}

// describe names IDs in a filter, where an unknown one is no error and paging
// is allowed, unlike in InstanceIds.
func (r reader) describe(ctx context.Context, filter backend.Filter) ([]backend.Instance, error) {
	var byTag []types.Filter
	for _, key := range slices.Sorted(maps.Keys(filter.Tags)) {
		byTag = append(byTag, exactly("tag:"+key, filter.Tags[key]))
	}
	queries := [][]types.Filter{byTag}
	if len(filter.IDs) > 0 {
		queries = nil
		for ids := range slices.Chunk(filter.IDs, filterBatch) {
			queries = append(queries, append(slices.Clip(byTag), exactly("instance-id", ids...)))
		}
	}

	var found []backend.Instance
	seen := map[string]bool{}
	for _, filters := range queries {
		pages := sdk.NewDescribeInstancesPaginator(r.client, &sdk.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(pageSize)})
		err := eachPage(ctx, pages, func(page *sdk.DescribeInstancesOutput) {
			for _, reservation := range page.Reservations {
				for i := range reservation.Instances {
					if in := r.instance(&reservation.Instances[i]); !seen[in.ID] && in.HasTags(filter.Tags) {
						found, seen[in.ID] = append(found, in), true
					}
				}
			}
		})
		if err != nil {
			return nil, err
		}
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
