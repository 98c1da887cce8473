package ec2

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/fleetkit/fleetkit/backend"
)

// Terminate implements [backend.Compute]. An instance with termination
// protection is an error, and spares no other.
func (c *Compute) Terminate(ctx context.Context, ids []string) error {
	return byID(ids, func(ids []string) error {
		_, err := c.client.TerminateInstances(ctx, &sdk.TerminateInstancesInput{InstanceIds: ids})
		return err
	})
}

// Stop implements [backend.Stopper]. It fails for an instance that is still
// booting, and can be repeated.
func (c *Compute) Stop(ctx context.Context, ids []string) error {
	booting := func(in backend.Instance) bool { return in.State == backend.Booting }
	return c.changeState(ctx, ids, "booting", booting, func(ids []string) error {
		_, err := c.client.StopInstances(ctx, &sdk.StopInstancesInput{InstanceIds: ids})
		return err
	})
}

// Start implements [backend.Stopper]. It fails for an instance that is still
// stopping, and can be repeated.
func (c *Compute) Start(ctx context.Context, ids []string) error {
	stopping := func(in backend.Instance) bool { return in.Stopping }
	return c.changeState(ctx, ids, "stopping", stopping, func(ids []string) error {
		_, err := c.client.StartInstances(ctx, &sdk.StartInstancesInput{InstanceIds: ids})
		return err
	})
}

// changeState is [byID] for a change that EC2 refuses in a transitional state.
// After the first such refusal, one look-up finds every instance in that state.
func (c *Compute) changeState(ctx context.Context, ids []string, state string, inState func(backend.Instance) bool, change func([]string) error) error {
	var listed []backend.Instance
	var notReady []string
	lookedUp := false
	err := byID(ids, func(batch []string) error {
		if !lookedUp {
			err := change(batch)
			if code, _ := apiError(err); code != "IncorrectInstanceState" {
				return err
			}
			listed, err = c.describe(ctx, backend.Filter{IDs: ids})
			if err != nil {
				return err
			}
			lookedUp = true
		}
		batch = slices.Clone(batch)
		for _, in := range listed {
			if i := slices.Index(batch, in.ID); i >= 0 && (inState(in) || in.State == backend.Terminated) {
				batch = slices.Delete(batch, i, i+1)
			}
		}
		if len(batch) == 0 {
			return nil
		}
		return change(batch)
	})
	for _, in := range listed {
		if inState(in) {
			notReady = append(notReady, in.ID)
		}
	}
	if len(notReady) > 0 {
		err = errors.Join(err, fmt.Errorf("%d of the instances are still %s, such as %s", len(notReady), state, notReady[0]))
	}
	return err
}

// Retag implements [backend.Retagger].
func (c *Compute) Retag(ctx context.Context, ids []string, set map[string]string, remove []string) error {
	if err := checkTags(set); err != nil {
		return wrap(backend.ErrPermanent, err)
	}
	var removed []types.Tag
	for _, key := range remove {
		if _, kept := set[key]; !kept {
			removed = append(removed, types.Tag{Key: &key})
		}
	}
	return byID(ids, func(ids []string) (err error) {
		if len(set) > 0 {
			_, err = c.client.CreateTags(ctx, &sdk.CreateTagsInput{Resources: ids, Tags: sortedTags(set)})
		}
		if err == nil && len(removed) > 0 { // given no tags, DeleteTags removes them all
			_, err = c.client.DeleteTags(ctx, &sdk.DeleteTagsInput{Resources: ids, Tags: removed})
		}
		return err
	})
}

func sortedTags(tags map[string]string) (sorted []types.Tag) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		sorted = append(sorted, types.Tag{Key: &key, Value: aws.String(tags[key])})
	}
	return sorted
}

// idBatch is how many instances one call names. EC2 takes 1000, and recommends
// fewer.
const idBatch = 500

// byID makes a call about every instance for which EC2 accepts it. EC2 fails a
// whole call for one bad ID, so the bad ones are found and left out. Unknown
// IDs are no error.
func byID(ids []string, call func([]string) error) error {
	var errs []error
	for queue := slices.Collect(slices.Chunk(ids, idBatch)); len(queue) > 0; {
		batch := queue[0]
		queue = queue[1:]
		err := call(batch)
		code, message := apiError(err)
		unknownID := strings.HasPrefix(code, "InvalidInstanceID.")
		switch {
		case err == nil:
		case !unknownID && !slices.Contains(instanceCodes, code):
			errs, queue = append(errs, classify(err)), nil
		case len(batch) > 1:
			queue = append(queue, split(batch, message, unknownID)...)
		case !unknownID:
			errs = append(errs, fmt.Errorf("instance %s: %w", batch[0], classify(err)))
		}
	}
	return errors.Join(errs...)
}

// split returns smaller batches to try in place of one that was refused. IDs
// that the message calls unknown are dropped; failing that, it is halved.
func split(batch []string, message string, unknownID bool) [][]string {
	if unknownID {
		words := strings.FieldsFunc(message, func(r rune) bool { return strings.ContainsRune(` ,.'"[]`, r) })
		rest := slices.DeleteFunc(slices.Clone(batch), func(id string) bool { return slices.Contains(words, id) })
		if len(rest) < len(batch) {
			return slices.Collect(slices.Chunk(rest, idBatch))
		}
	}
	return [][]string{batch[:len(batch)/2], batch[len(batch)/2:]}
}
