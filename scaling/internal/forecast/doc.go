// Package forecast predicts demand with online ridge regressions. It learns as
// it goes, in constant space, and is deterministic. [Arrivals] predicts how often
// sessions will arrive. [Model] predicts how many there will be over the next two
// hours, and how wrong that is likely to be, from one observation a minute.
//
// A [Model] has a pair of online ridge regressions for each of a few horizons:
//
//   - The first predicts the change in demand. It reads the last few changes,
//     the gaps to six moving averages, the pattern within the hour, its own
//     recent errors, and what happened next on similar days.
//   - The second predicts the logarithm of the first one's error, from recent
//     errors, the level, the fall from recent peaks, and the errors and rises
//     on similar days. It counts demand above the forecast double, because that
//     is the side on which sessions are refused.
//
// Similar days are a weighted mean of the last fourteen. A day weighs more if
// its last few hours were like today's, and if its next few were like those of
// a week ago. That tells workdays from weekends and holidays with no calendar.
// Each day may also be shifted by an hour, which follows a clock change.
//
// An [Outlook] interpolates between the horizons, and takes errors to be
// logistic, with a longer tail where they are rare single sessions. A tail
// learned from the errors themselves does worse: it rests on a few rare events,
// so the margin lurches after each.
package forecast
