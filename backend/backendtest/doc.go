// Package backendtest checks a backend against the contracts in package
// backend, on which the managers' promises rest.
//
// There is a suite for each interface: [Compute], [Executor], [Inventory],
// [Metrics], [Scalable] and [Store]. Call it from a test, with a function that
// makes the backend:
//
//	func TestConforms(t *testing.T) {
//		backendtest.Compute(t, func(t *testing.T) backendtest.ComputeFixture {
//			return backendtest.ComputeFixture{Compute: newCompute(t)}
//		})
//	}
//
// Each rule is a subtest. A suite finds optional interfaces by itself, and
// skips the rules of those that the backend lacks, or that need a control which
// the fixture leaves out: run with -v to see what went unchecked.
//
// The suites act for real. Against a cloud, [Compute] launches instances that
// cost money.
package backendtest
