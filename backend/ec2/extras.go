package ec2

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/fleetkit/fleetkit/backend"
)

// Impaired implements [backend.HealthChecker], from the instance and system
// status checks.
func (c *Compute) Impaired(ctx context.Context, ids []string) ([]string, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	// Asking for the region's impaired instances takes two calls however large
	// the fleet. Asking by ID takes one for each hundred, and fails on a new ID.
	impaired := map[string]bool{}
	for _, check := range []string{"instance-status.status", "system-status.status"} {
		pages := sdk.NewDescribeInstanceStatusPaginator(c.client, &sdk.DescribeInstanceStatusInput{
			Filters: []types.Filter{exactly(check, string(types.SummaryStatusImpaired))}, MaxResults: aws.Int32(pageSize),
		})
		err := eachPage(ctx, pages, func(page *sdk.DescribeInstanceStatusOutput) {
			for _, s := range page.InstanceStatuses {
				if failing(s.InstanceStatus) || failing(s.SystemStatus) {
					impaired[aws.ToString(s.InstanceId)] = true
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !impaired[id] }), nil
}

func failing(check *types.InstanceStatusSummary) bool {
	return check != nil && check.Status == types.SummaryStatusImpaired
}

// spotNotice is how long a spot instance lasts once it has been marked.
const spotNotice = 2 * time.Minute

// Interruptions implements [backend.InterruptionSource], from the status of
// spot requests. EC2 announces its earlier rebalance recommendations only
// through EventBridge and instance metadata, which this does not read.
func (c *Compute) Interruptions(ctx context.Context) ([]backend.Interruption, error) {
	// The last two are those of a drill with AWS's Fault Injection Service.
	marks := []string{"marked-for-termination", "marked-for-stop", "instance-terminated-by-experiment", "marked-for-stop-by-experiment"}
	pages := sdk.NewDescribeSpotInstanceRequestsPaginator(c.client, &sdk.DescribeSpotInstanceRequestsInput{
		Filters: []types.Filter{exactly("status-code", marks...)}, MaxResults: aws.Int32(pageSize),
	})
	var notices []backend.Interruption
	err := eachPage(ctx, pages, func(page *sdk.DescribeSpotInstanceRequestsOutput) {
		for _, r := range page.SpotInstanceRequests {
			if r.InstanceId == nil || r.Status == nil || !slices.Contains(marks, aws.ToString(r.Status.Code)) {
				continue
			}
			notice := backend.Interruption{ID: *r.InstanceId}
			if marked := r.Status.UpdateTime; marked != nil {
				notice.At = marked.Add(spotNotice)
			}
			notices = append(notices, notice)
		}
	})
	if err != nil {
		return nil, err
	}
	return notices, nil
}

// SubnetZones implements [backend.SubnetMapper].
func (c *Compute) SubnetZones(ctx context.Context, subnets []string) (map[string]string, error) {
	zones := make(map[string]string, len(subnets))
	for batch := range slices.Chunk(subnets, filterBatch) {
		pages := sdk.NewDescribeSubnetsPaginator(c.client, &sdk.DescribeSubnetsInput{Filters: []types.Filter{exactly("subnet-id", batch...)}})
		err := eachPage(ctx, pages, func(page *sdk.DescribeSubnetsOutput) {
			for _, s := range page.Subnets {
				zones[aws.ToString(s.SubnetId)] = aws.ToString(s.AvailabilityZone)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	for _, subnet := range subnets {
		if zones[subnet] == "" {
			return nil, fmt.Errorf("subnet %q: %w", subnet, backend.ErrNotFound)
		}
	}
	return zones, nil
}
