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
//	fleetkit.sessions.wait       histogram  name
//	fleetkit.rollout.progress    gauge      name, state: pending, running, succeeded, failed, not-run
//	fleetkit.rollout.nodes       counter    name, state
//	fleetkit.rollout.executions  counter    name, state
//	fleetkit.scaling.activities  counter    name, state
//	fleetkit.stalls              counter    name
//	fleetkit.stalled             gauge      name, source
//	fleetkit.reconcile.duration  histogram  manager, failed
//	fleetkit.commit.duration     histogram  manager, failed
//
// A replica reports only the changes that it made. Across replicas, add up the
// counters, and take a gauge from the replica that changed it last.
//
// The counters that deserve alerts start at 0. When something is deleted its
// gauges go at once and its counters ten minutes later; a histogram's series lasts
// as long as the process. With hundreds of groups, raise the SDK's cardinality limit.
package otel
