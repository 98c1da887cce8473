// Package ratecontrol bounds how many tasks run at once, and stops starting
// them once too many have failed.
//
// A [Limit] is a count or a percentage of the tasks. [Limits] pairs two of
// them, for concurrency and for errors. The rules are few:
//
//   - Tasks run in a sliding window: each that ends lets the next one start.
//   - Nothing more starts once the failures exceed the error limit. A limit of
//     0 stops at the first failure, and one of 3 at the fourth.
//   - Tasks that are running by then are left to finish, and may fail too. So
//     the worst case is the error limit plus the concurrency limit.
//   - A percentage is taken of the number of tasks at the start, and rounded
//     down. Concurrency is never less than 1, and 100% errors never stops.
//
// [Run] applies these rules to a slice, like an errgroup with an error budget.
// [Admission] is the state machine behind it, for callers that keep their
// progress in a store and start the work themselves.
package ratecontrol
