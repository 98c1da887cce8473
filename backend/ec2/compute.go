package ec2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// ComputeConfig configures a [Compute].
type ComputeConfig struct {
	// Client is required.
	Client *sdk.Client
	// PublicAddress reports public addresses in place of private ones.
	PublicAddress bool
	// Staleness is how long EC2 may take to show a change. The default is five
	// minutes.
	Staleness time.Duration
	// TokenLifetime is how long EC2 is trusted to remember a client token. It
	// must be longer than Staleness. The default is an hour.
	TokenLifetime time.Duration
}

// Compute is a [backend.Compute] on EC2, with every extra but prices: EC2
// itself chooses among types by the request's strategy.
type Compute struct {
	reader
	traits backend.Traits
}

var (
	_ backend.Compute            = (*Compute)(nil)
	_ backend.Stopper            = (*Compute)(nil)
	_ backend.HealthChecker      = (*Compute)(nil)
	_ backend.InterruptionSource = (*Compute)(nil)
	_ backend.SubnetMapper       = (*Compute)(nil)
)

// NewCompute checks the configuration. It makes no call.
func NewCompute(cfg ComputeConfig) (*Compute, error) {
	traits := backend.Traits{Staleness: cmp.Or(cfg.Staleness, 5*time.Minute), TokenLifetime: cmp.Or(cfg.TokenLifetime, time.Hour)}
	switch {
	case cfg.Client == nil:
		return nil, fleetkit.Invalid("Client", "is required")
	case traits.Staleness < 0:
		return nil, fleetkit.Invalid("Staleness", "must not be negative")
	case traits.TokenLifetime <= traits.Staleness:
		return nil, fleetkit.Invalid("TokenLifetime", "must be longer than Staleness (%v)", traits.Staleness)
	}
	return &Compute{reader{cfg.Client, cfg.PublicAddress}, traits}, nil
}

// Traits implements [backend.Compute].
func (c *Compute) Traits() backend.Traits { return c.traits }

// List implements [backend.Compute].
func (c *Compute) List(ctx context.Context, filter backend.Filter) ([]backend.Instance, error) {
	return c.describe(ctx, filter)
}

// Terminate implements [backend.Compute]. An instance with termination
// protection is an error, and spares no other.
func (c *Compute) Terminate(ctx context.Context, ids []string) error {
	return changeAll(ids, func(ids []string) error {
		_, err := c.client.TerminateInstances(ctx, &sdk.TerminateInstancesInput{InstanceIds: ids})
		return err
	})
}

// Stop implements [backend.Stopper].
func (c *Compute) Stop(ctx context.Context, ids []string) error {
	return changeAll(ids, func(ids []string) error {
		_, err := c.client.StopInstances(ctx, &sdk.StopInstancesInput{InstanceIds: ids})
		return err
	})
}

// Start implements [backend.Stopper]. It fails for an instance that is still
// stopping, and can be repeated.
func (c *Compute) Start(ctx context.Context, ids []string) error {
	return changeAll(ids, func(ids []string) error {
		_, err := c.client.StartInstances(ctx, &sdk.StartInstancesInput{InstanceIds: ids})
		return err
	})
}

// changeBatch is how many instances one change names. EC2 takes 1000, and
// recommends fewer.
const changeBatch = 500

// changeAll applies a change to every instance that will take it. EC2 fails a
// whole call for one bad ID, so the bad ones are found and set aside.
func changeAll(ids []string, change func([]string) error) error {
	var errs []error
	for queue := slices.Collect(slices.Chunk(ids, changeBatch)); len(queue) > 0; {
		batch := queue[0]
		queue = queue[1:]
		err := change(batch)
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
			return slices.Collect(slices.Chunk(rest, changeBatch))
		}
	}
	return [][]string{batch[:len(batch)/2], batch[len(batch)/2:]}
}
