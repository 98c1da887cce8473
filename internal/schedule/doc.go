// Package schedule says when an association or a scheduled action is due.
//
// An expression is one of
//
//	cron([second] minute hour day-of-month month day-of-week year)
//	minute hour day-of-month month day-of-week    (a Unix crontab line)
//	rate(n minutes|hours|days)
//	at(yyyy-mm-ddThh:mm:ss)
//
// and docs/schedules.md has the whole grammar. A [Schedule] is a fixed set of
// instants: it holds no state and reads no clock, so every replica agrees on it.
//
// Cron fields are matched against wall time with no zone, where every day has
// 24 hours, and the match is mapped to the zone last. That is how daylight
// saving neither loses nor doubles a firing.
package schedule
