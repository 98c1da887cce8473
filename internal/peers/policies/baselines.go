package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/scaling"
)

// HPA models the Kubernetes Horizontal Pod Autoscaler with its default
// behaviour. It is given true demand, refusals included.
type HPA struct {
	// Target is the demand wanted for each instance.
	Target float64
}

// Info implements [scaling.Policy].
func (HPA) Info() scaling.PolicyInfo { return scaling.PolicyInfo{Kind: "hpa", Sessions: true} }

// Validate implements [scaling.Policy].
func (p HPA) Validate() error { return positive("Target", p.Target) }

// Start implements [scaling.Policy].
func (p HPA) Start([]byte) (scaling.Decider, error) { return &hpa{HPA: p}, nil }

type hpa struct {
	HPA
	// recommended is a ring of the stabilization window's recommendations.
	recommended [5]int
	minute      int
}

func (h *hpa) Decide(o *scaling.Observation) scaling.Advice {
	const tolerance = 0.1
	replicas := o.Ready + o.Pending
	need, want := float64(o.Demand)/h.Target, replicas
	if math.Abs(need/float64(max(replicas, 1))-1) > tolerance {
		want = ceil(need)
	}
	h.recommended[h.minute%len(h.recommended)] = want
	h.minute++
	if want > replicas {
		return scaling.Want(min(want, max(2*replicas, replicas+4)))
	}
	return scaling.Want(min(replicas, slices.Max(h.recommended[:])))
}

func (h *hpa) Explain(o *scaling.Observation) string { return perInstance(o, h.Target) }

// Knative models the Knative Pod Autoscaler. It is given true demand.
type Knative struct {
	// Target is the demand wanted for each instance.
	Target float64
	// Window is the stable window, in minutes. The panic window is one minute.
	Window int
}

// Info implements [scaling.Policy].
func (Knative) Info() scaling.PolicyInfo { return scaling.PolicyInfo{Kind: "kpa", Sessions: true} }

// Validate implements [scaling.Policy].
func (p Knative) Validate() error {
	if p.Window < 1 {
		return fleetkit.Invalid("Window", "must be at least 1")
	}
	return positive("Target", p.Target)
}

// Start implements [scaling.Policy].
func (p Knative) Start([]byte) (scaling.Decider, error) {
	return &knative{Knative: p, demand: make([]int, p.Window)}, nil
}

type knative struct {
	Knative
	demand                 []int
	minute, sum, calmAgain int
}

func (k *knative) Decide(o *scaling.Observation) scaling.Advice {
	oldest := &k.demand[k.minute%k.Window]
	k.sum, *oldest = k.sum+o.Demand-*oldest, o.Demand
	k.minute++

	want := max(ceil(float64(k.sum)/float64(min(k.minute, k.Window))/k.Target), o.Ready/2)
	urgent := ceil(float64(o.Demand) / k.Target)
	if urgent >= 2*max(o.Ready, 1) {
		k.calmAgain = k.minute + k.Window
	}
	if k.minute <= k.calmAgain {
		want = max(want, urgent, o.Ready+o.Pending)
	}
	return scaling.Want(want)
}

func (k *knative) Explain(o *scaling.Observation) string { return perInstance(o, k.Target) }

// Agones models the buffer policy of an Agones FleetAutoscaler.
type Agones struct {
	// Size is a fixed buffer. If it is zero, Share of the fleet is kept idle.
	Size  int
	Share float64
}

// Info implements [scaling.Policy].
func (Agones) Info() scaling.PolicyInfo { return scaling.PolicyInfo{Kind: "agones", Sessions: true} }

// Validate implements [scaling.Policy].
func (p Agones) Validate() error {
	if p.Size < 0 || !(p.Share >= 0 && p.Share < 1) {
		return fleetkit.Invalid("Size", "must not be negative, with a Share from 0 to below 1")
	}
	return nil
}

// Start implements [scaling.Policy].
func (p Agones) Start([]byte) (scaling.Decider, error) { return p, nil }

// Decide implements [scaling.Decider].
func (p Agones) Decide(o *scaling.Observation) scaling.Advice {
	if p.Size > 0 {
		return scaling.Want(o.InUse + p.Size)
	}
	return scaling.Want(ceil(float64(o.InUse) / (1 - p.Share)))
}

// Explain implements [scaling.Decider].
func (Agones) Explain(o *scaling.Observation) string {
	return fmt.Sprintf("%d in use plus a buffer", o.InUse)
}

func perInstance(o *scaling.Observation, target float64) string {
	return fmt.Sprintf("demand %d at %g for each instance", o.Demand, target)
}

func ceil(x float64) int { return int(math.Ceil(x - 1e-9)) }

func positive(field string, x float64) error {
	if x > 0 {
		return nil
	}
	return fleetkit.Invalid(field, "must be above zero")
}
