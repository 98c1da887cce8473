package backend

import (
	"context"
	"time"
)

// Compute launches and terminates instances. For a provider that has no batch
// call or no idempotency token, [NewKeyed] builds one from simpler parts.
type Compute interface {
	// Launch makes one attempt at the request and returns once the instances
	// have IDs. Partial success is normal: it returns every instance that it
	// launched, each carrying req.Tags from creation, and a failure that
	// explains any shortfall. It never launches once req.Capacity is reached.
	//
	// A nil error says that the result is this token's own and complete, even
	// if it holds only failures. Repeating a token within
	// [Traits.TokenLifetime] returns the instances already launched for it, and
	// never takes the token past its capacity.
	//
	// One of this package's errors says that this call launched nothing. After
	// any other the outcome is unknown, and the caller repeats the request.
	// Instances returned beside an error are real, and are kept.
	Launch(ctx context.Context, req LaunchRequest) (LaunchResult, error)

	// List returns the instances that match, in any order, paging to the end.
	// An unknown ID is left out; it is no error. Terminated instances may be
	// listed or left out. The answer may be out of date by [Traits.Staleness].
	// If any page fails, List returns an error.
	List(ctx context.Context, filter Filter) ([]Instance, error)

	// Terminate starts to destroy the instances. One that is unknown or already
	// terminated is no error, and does not spare the others. After any error
	// some may be gone, and the caller repeats the call.
	Terminate(ctx context.Context, ids []string) error

	// Traits returns constants of the provider.
	Traits() Traits
}

// Traits says how far a [Compute] can be trusted.
type Traits struct {
	// Staleness is the longest that List can lag behind a change. Zero means
	// that it never does.
	Staleness time.Duration
	// TokenLifetime is how long the provider remembers a launch token. Past
	// it, a launch is recovered by its tags alone. Zero means for ever.
	TokenLifetime time.Duration
}

// LaunchRequest asks for capacity in one zone and one market.
type LaunchRequest struct {
	// Token is random, names this request and no other, and matches
	// [a-z0-9-]{1,48}.
	Token string
	// Zone is empty for a provider or group without zones.
	Zone string `json:",omitzero"`
	// Subnet optionally narrows the zone.
	Subnet string `json:",omitzero"`
	Market Market
	// Types lists at least one acceptable type, best first.
	Types []TypeChoice
	// Strategy says how the host wants types chosen. A provider that knows no
	// better tries Types in order.
	Strategy Strategy `json:",omitzero"`
	// SpotPools is how many of the cheapest types [LowestPrice] spreads spot
	// capacity over.
	SpotPools int `json:",omitzero"`
	// MaxPrice caps the hourly spot price per unit of weight. Zero is no cap.
	MaxPrice float64 `json:",omitzero"`
	// Capacity is in units of weight. The last instance may overshoot it.
	Capacity int
	// Tags go on every instance. The keys and values that fleetkit adds match
	// [a-z0-9-]{1,63}; the host's own are passed as they are.
	Tags map[string]string
}

// TypeChoice is one instance type that a launch may use.
type TypeChoice struct {
	// Type is empty to leave the choice to the template.
	Type string `json:",omitzero"`
	// Weight is the capacity that one instance counts for, at least 1.
	Weight   int
	Template Template `json:",omitzero"`
}

// Template says what an instance is made from. Only the backend reads it. It
// is stored, so it must hold no secrets.
type Template struct {
	ID      string            `json:",omitzero"`
	Version string            `json:",omitzero"`
	Data    map[string]string `json:",omitempty"`
}

// Market is a way of paying for an instance.
type Market string

// The markets.
const (
	OnDemand Market = "on-demand"
	// Spot capacity is cheaper, and the provider may take it back.
	Spot Market = "spot"
)

// Strategy is a way of choosing among instance types.
type Strategy string

// The allocation strategies.
const (
	// Prioritized takes types in the order listed.
	Prioritized Strategy = "prioritized"
	// LowestPrice takes the lowest price per unit of weight.
	LowestPrice Strategy = "lowest-price"
	// CapacityOptimized takes the spot type least likely to be interrupted.
	CapacityOptimized Strategy = "capacity-optimized"
	// CapacityOptimizedPrioritized follows the listed order where capacity allows.
	CapacityOptimizedPrioritized Strategy = "capacity-optimized-prioritized"
	// PriceCapacityOptimized takes the cheapest of the deeper spot types.
	PriceCapacityOptimized Strategy = "price-capacity-optimized"
)

// LaunchResult is what a launch achieved. Failures may accompany a full
// launch, so count the instances.
type LaunchResult struct {
	Instances []Instance
	Failures  []LaunchFailure
}

// LaunchFailure says why some of a launch did not happen.
type LaunchFailure struct {
	// Type is empty if the failure concerns every type.
	Type string
	// Code is the provider's own name for the failure, if it has one.
	Code string
	// Err wraps [ErrNoCapacity], [ErrThrottled] or [ErrPermanent] where one
	// applies.
	Err error
}

// Instance is a machine as its provider sees it.
type Instance struct {
	// ID is never reused.
	ID     string
	State  InstanceState
	Zone   string
	Subnet string
	Type   string
	Market Market
	// Address is how to reach it. It may be empty until the instance runs.
	Address string
	Tags    map[string]string
	// Stopping says that a [Stopped] instance is not ready to be started yet.
	Stopping bool `json:",omitzero"`
	// Reason says why it is stopped or terminated, such as an exit status, if
	// the provider knows.
	Reason string `json:",omitzero"`
}

// HasTags reports whether the instance has every one of the tags.
func (in Instance) HasTags(tags map[string]string) bool {
	for key, want := range tags {
		if got, ok := in.Tags[key]; !ok || got != want {
			return false
		}
	}
	return true
}

// InstanceState is a provider's view of an instance's life.
type InstanceState string

// The states of an instance.
const (
	// Booting covers a first boot and a start after a stop.
	Booting InstanceState = "booting"
	Running InstanceState = "running"
	// Stopped covers an instance that is stopping, or that powered itself off.
	Stopped InstanceState = "stopped"
	// Terminated covers an instance that is irreversibly shutting down.
	Terminated InstanceState = "terminated"
)

// Filter selects the instances that have all of Tags and, if IDs is not
// empty, one of those IDs. Either may be of any size.
type Filter struct {
	Tags map[string]string
	IDs  []string
}
