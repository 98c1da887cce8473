// Package otel turns the managers' events and timings into OpenTelemetry
// metrics. One [Recorder] serves all three managers:
//
//	metrics, err := otel.New(provider)
//	groups, err := fleet.New(fleet.Config{Compute: cloud, Store: store,
//		OnEvent: metrics.Event, OnTiming: metrics.Timing})
//
// The instruments are:
//
//	fleetkit.capacity            gauge      name, state: desired, ready, pending, in-use
//	fleetkit.launches            counter    name, zone, market, outcome: full, partial, failed
//	fleetkit.instances.launched  counter    name, zone, market
//	fleetkit.instances.failed    counter    name, zone
//	fleetkit.instances.unknown   counter    name
//	fleetkit.sessions.ended      counter    name, cause: expired, lost
//	fleetkit.rollout.progress    gauge      name, state: pending, running, succeeded, failed, not-run
//	fleetkit.rollout.nodes       counter    name, state
//	fleetkit.rollout.executions  counter    name, state
//	fleetkit.scaling.activities  counter    name, state
//	fleetkit.stalls              counter    name
//	fleetkit.reconcile.duration  histogram  manager, failed
//	fleetkit.commit.duration     histogram  manager, failed
//
// A replica reports only the changes that it made. Across replicas, add up the
// counters, and take a gauge from the replica that changed it last.
package otel
