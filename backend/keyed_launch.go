package backend

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/fleetkit/fleetkit"
)

// The tags by which a launch finds its instances again.
const (
	tokenTag = "fleetkit-create-token"
	slotTag  = "fleetkit-create-slot"
)

// A keyedLaunch fills numbered slots, each with one instance under its own
// key. A slot is tried only if the slots below it cannot reach the capacity,
// counting those still empty at the greatest weight. So no mix of repeated,
// concurrent or late attempts takes a token past its capacity.
type keyedLaunch struct {
	*keyed
	req       LaunchRequest
	maxWeight int
	slots     map[int]Instance
	refusals  []error // by type; nil until the type is refused
	created   bool    // whether this call has made an instance
}

// attempt is the result of trying to fill one slot.
type attempt struct {
	instance Instance
	created  bool
	taken    bool
	refusals []error
}

func (k *keyed) Launch(ctx context.Context, req LaunchRequest) (LaunchResult, error) {
	if err := req.Validate(); err != nil {
		return LaunchResult{}, err
	}
	l := &keyedLaunch{keyed: k, req: req, slots: map[int]Instance{}, refusals: make([]error, len(req.Types))}
	for _, t := range req.Types {
		l.maxWeight = max(l.maxWeight, t.Weight)
	}
	err := l.adopt(ctx)
	for err == nil && slices.Contains(l.refusals, nil) {
		batch := l.nextBatch()
		if len(batch) == 0 {
			break
		}
		err = l.fill(ctx, batch)
	}
	return l.result(err)
}

// adopt records the instances that the provider lists for the token.
func (l *keyedLaunch) adopt(ctx context.Context) error {
	listed, err := l.List(ctx, Filter{Tags: map[string]string{tokenTag: l.req.Token}})
	if err != nil {
		return fmt.Errorf("list the instances of launch %s: %w", l.req.Token, err)
	}
	for _, in := range listed {
		slot, err := strconv.Atoi(in.Tags[slotTag])
		if held, ok := l.slots[slot]; err == nil && (!ok || held.State == Terminated) {
			l.slots[slot] = in
		}
	}
	return nil
}

// nextBatch returns the empty slots that it is safe to fill at once.
func (l *keyedLaunch) nextBatch() []int {
	known := 0
	for _, in := range l.slots {
		known += l.req.Weight(in.Type)
	}
	var batch []int
	for slot, below := 0, 0; max(below, known) < l.req.Capacity && len(batch) < l.opts.Concurrency; slot++ {
		if in, ok := l.slots[slot]; ok {
			below += l.req.Weight(in.Type)
			continue
		}
		batch = append(batch, slot)
		below += l.maxWeight
		known += l.maxWeight
	}
	return batch
}

// Weight returns what an instance of the given type counts for in the request.
// A type that the request does not name was chosen by a template; if no
// template chooses, it counts for the greatest weight.
func (r LaunchRequest) Weight(instanceType string) (weight int) {
	for _, name := range []string{instanceType, ""} {
		if i := slices.IndexFunc(r.Types, func(t TypeChoice) bool { return t.Type == name }); i >= 0 {
			return r.Types[i].Weight
		}
	}
	for _, t := range r.Types {
		weight = max(weight, t.Weight)
	}
	return weight
}

// fill tries a batch of slots. An error ends the launch.
func (l *keyedLaunch) fill(ctx context.Context, batch []int) error {
	attempts := make([]attempt, len(batch))
	errs := l.each(ctx, len(batch), func(i int) error { return l.try(ctx, batch[i], &attempts[i]) })

	var taken []int
	for i, a := range attempts {
		if a.created {
			l.slots[batch[i]], l.created = a.instance, true
		}
		if a.taken {
			taken = append(taken, batch[i])
		}
		for t, err := range a.refusals {
			if err != nil {
				l.refusals[t] = err
			}
		}
	}
	if len(taken) > 0 {
		if err := l.adopt(ctx); err != nil {
			return unknownOutcome(err)
		}
	}
	for _, slot := range taken {
		if _, ok := l.slots[slot]; !ok {
			return fmt.Errorf("instance %s exists but is not listed yet", l.key(slot))
		}
	}
	// An unknown outcome takes precedence over a refusal.
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil && !hadNoEffect(err) }); i >= 0 {
		return errs[i]
	}
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return errs[i]
	}
	return nil
}

// try fills a slot with the best type that the provider accepts.
func (l *keyedLaunch) try(ctx context.Context, slot int, a *attempt) error {
	a.refusals = slices.Clone(l.refusals)
	for i, choice := range l.req.Types {
		if a.refusals[i] != nil {
			continue
		}
		in, err := l.provider.Create(ctx, l.createRequest(slot, choice))
		switch {
		case err == nil:
			a.instance, a.created = in, true
			return nil
		case errors.Is(err, fleetkit.ErrExists):
			a.taken = true
			return nil
		case errors.Is(err, ErrNoCapacity), errors.Is(err, ErrPermanent):
			a.refusals[i] = err
		case errors.Is(err, ErrNotFound):
			a.refusals[i] = fmt.Errorf("%w: %w", err, ErrPermanent)
		default:
			return fmt.Errorf("create %s: %w", l.key(slot), err)
		}
	}
	return nil
}

func (l *keyedLaunch) key(slot int) string { return "fk-" + l.req.Token + "-" + strconv.Itoa(slot) }

func (l *keyedLaunch) createRequest(slot int, choice TypeChoice) CreateRequest {
	tags := make(map[string]string, len(l.req.Tags)+2)
	maps.Copy(tags, l.req.Tags)
	tags[tokenTag], tags[slotTag] = l.req.Token, strconv.Itoa(slot)
	return CreateRequest{
		Key: l.key(slot), Zone: l.req.Zone, Subnet: l.req.Subnet, Market: l.req.Market,
		MaxPrice: l.req.MaxPrice * float64(choice.Weight), Type: choice.Type, Template: choice.Template, Tags: tags,
	}
}

// result reports the launch, given the error that ended it.
func (l *keyedLaunch) result(err error) (LaunchResult, error) {
	var result LaunchResult
	for _, slot := range slices.Sorted(maps.Keys(l.slots)) {
		result.Instances = append(result.Instances, l.slots[slot])
	}
	for i, refusal := range l.refusals {
		if refusal != nil {
			result.Failures = append(result.Failures, LaunchFailure{Type: l.req.Types[i].Type, Err: refusal})
		}
	}
	if !l.created || !hadNoEffect(err) {
		return result, err
	}
	// Throttled or cut off part-way. The result is complete only if no earlier
	// attempt can have left an instance that the listing missed.
	result.Failures = append(result.Failures, LaunchFailure{Err: err})
	if l.opts.Staleness > 0 {
		return result, unknownOutcome(err)
	}
	return result, nil
}

var noEffectErrors = []error{ErrNoCapacity, ErrThrottled, ErrNotFound, ErrUnreachable, ErrPermanent}

func hadNoEffect(err error) bool {
	return slices.ContainsFunc(noEffectErrors, func(target error) bool { return errors.Is(err, target) })
}

// unknownOutcome returns err without any promise that the call had no effect.
func unknownOutcome(err error) error {
	if hadNoEffect(err) {
		return errors.New(err.Error())
	}
	return err
}
