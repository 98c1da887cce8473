package ec2

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/check"
)

// ComputeConfig configures a [Compute].
type ComputeConfig struct {
	// Client is required.
	Client *sdk.Client
	// STS is asked which account Client's credentials belong to. The default
	// has Client's region, HTTP client and BaseEndpoint. Set it if that endpoint
	// serves only EC2, or if Client has an endpoint resolver of its own.
	STS *sts.Client
	// PublicAddress reports public addresses in place of private ones.
	PublicAddress bool
	// Staleness is how long EC2 may take to show a change. The default is five
	// minutes, the wait that AWS advises.
	Staleness time.Duration
	// TokenLifetime is how long EC2 is trusted to remember a client token. It
	// must be longer than Staleness. The default is an hour, which is our own
	// cautious figure. Past it, a launch is recovered by its tags.
	TokenLifetime time.Duration
}

// Compute is a [backend.Compute] on EC2, with every extra but prices and
// announcements. EC2 itself chooses among types by the request's strategy.
type Compute struct {
	reader
	traits  backend.Traits
	sts     *sts.Client
	account atomic.Pointer[account]
}

var (
	_ backend.Compute            = (*Compute)(nil)
	_ backend.Stopper            = (*Compute)(nil)
	_ backend.HealthChecker      = (*Compute)(nil)
	_ backend.InterruptionSource = (*Compute)(nil)
	_ backend.SubnetMapper       = (*Compute)(nil)
	_ backend.Identifier         = (*Compute)(nil)
	_ backend.LaunchChecker      = (*Compute)(nil)
	_ backend.Retagger           = (*Compute)(nil)
)

// NewCompute checks the configuration. It makes no call.
func NewCompute(cfg ComputeConfig) (*Compute, error) {
	traits := backend.Traits{Staleness: cmp.Or(cfg.Staleness, 5*time.Minute), TokenLifetime: cmp.Or(cfg.TokenLifetime, time.Hour)}
	if err := cmp.Or(
		check.That(cfg.Client != nil, "Client", "is required"),
		check.That(traits.Staleness >= 0, "Staleness", "must not be negative"),
		check.That(traits.TokenLifetime > traits.Staleness, "TokenLifetime", "must be longer than Staleness (%v)", traits.Staleness),
	); err != nil {
		return nil, err
	}
	if cfg.STS == nil {
		cfg.STS = newSTS(cfg.Client.Options())
	}
	return &Compute{reader: reader{cfg.Client, cfg.PublicAddress}, traits: traits, sts: cfg.STS}, nil
}

// Traits implements [backend.Compute].
func (c *Compute) Traits() backend.Traits { return c.traits }

// List implements [backend.Compute]. While a zone is disrupted, EC2 answers only
// a filter whose IDs are all in other zones.
func (c *Compute) List(ctx context.Context, filter backend.Filter) ([]backend.Instance, error) {
	return c.describe(ctx, filter)
}
