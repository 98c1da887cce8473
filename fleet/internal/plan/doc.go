// Package plan makes every decision about a group. It has no clock, goroutine
// or I/O: a [Step] is given the group's records, its [Rules] and the time, and
// changes the records. Package fleet commits the changes and then does the
// [Work] that they call for.
//
// An [Index] follows the records and keeps every total and queue that a
// decision needs, so that a step costs what it changes, whatever the size of
// the group. A refresh judges members by cohort, so it too starts and ends without
// visiting them.
//
// A [Member] is in one [State], and state.go lists what may follow each. One
// that is on its way in or in service is either kept or retiring. Three rules
// then produce every behaviour:
//
//   - fill launches until the kept capacity reaches the desired capacity;
//   - scale-in removes kept members beyond it;
//   - a replacement, whatever its reason, only marks a member as retiring.
//     Fill then makes up for it, under the reason's ceiling, and the member
//     goes once the reason's floor allows (replace.go, pace.go, handover.go).
//
// Every launch passes through openLaunch, claim and [Step.Answer], and every
// voluntary removal through removeByChoice.
package plan
