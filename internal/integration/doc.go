// Package integration tests the managers together. It holds only tests:
//
//   - replicas: real processes on one PostgreSQL, killed and paused at random.
//   - soak: weeks of simulated churn, through which nothing may grow.
//   - format: stores that were written in format 1, opened and resumed.
//   - store: damage, newer formats and outages, on bolt and on PostgreSQL.
//   - replay and servicelevel: scaling policies on a live pool.
//
// The first two are skipped by -short. Package sim is the seeded fault
// simulation.
package integration
