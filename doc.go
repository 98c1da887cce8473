// Package fleetkit runs a fleet of machines from inside your own program: it
// launches them, keeps them configured, hands out sessions on them and scales
// them. You bring a few backend methods; it brings the logic that is hard to
// get right, and survives a crash at any point.
//
// There are three managers. Each is usable alone:
//
//   - fleet keeps groups of instances at a desired capacity, launches on demand,
//     and runs session pools.
//   - association keeps a document applied to targeted nodes, under a
//     concurrency limit and an error threshold.
//   - scaling sets the capacity of a pool, or of anything else that has one.
//     scaling/replay tries a policy on recorded demand first.
//
// They have one shape. New checks a Config and starts nothing. Run does the
// background work until its context ends. Put declares a spec, and does nothing
// if it is unchanged, so a host declares everything at every start. Get, List
// and Delete go by name. In a test, Reconcile takes the place of Run.
//
// Package backend defines what a host plugs in. Beneath it are stores (bolt,
// postgres), machines (process, ssh, docker, kubernetes, ec2), metrics in and out
// (prometheus, otel), a simulated world for unit tests (memory) and conformance
// suites (backendtest).
//
// Packages target and ratecontrol select nodes and bound concurrent work, and
// are useful by themselves. Package awsdoc reads AWS's documents into specs,
// and package admin is an operator's page.
//
// This package holds only what the others share: errors, [Event], [Page] and
// the actor of a call.
package fleetkit
