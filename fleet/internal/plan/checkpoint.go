package plan

import (
	"fmt"
	"time"

	"github.com/fleetkit/fleetkit"
)

// Checkpoint pauses a refresh. A Pause of zero lasts until a caller ends it.
type Checkpoint struct {
	Percent int
	Pause   time.Duration `json:",omitzero"`
}

var checkpointTimer = &timerKind{21, dueAfterWholePeriod, func(s *Step, _ timerKey) { s.passCheckpoint("its pause is over") }}

// atCheckpoint reports whether the refresh may begin no more replacements.
func (x *Index) atCheckpoint() bool {
	r := &x.Head.Refresh
	if len(r.Checkpoints) == 0 {
		return false
	}
	left, protected := x.Outdated()
	if r.SkipProtected {
		left -= protected
	}
	begun := r.Replaced + x.size(set{retiringIdle, string(forRefresh)}) + x.size(set{retiringBusy, string(forRefresh)})
	return r.Paused || 100*begun >= r.Checkpoints[0].Percent*(r.Replaced+left)
}

// pauseAtCheckpoint begins the pause at the checkpoint that the refresh has reached.
func (s *Step) pauseAtCheckpoint() {
	checkpoint := s.Head.Refresh.Checkpoints[0]
	var pause Timer
	if checkpoint.Pause > 0 {
		pause = s.after(checkpoint.Pause)
	}
	s.editHead(func(h *Head) { h.Refresh.Paused, h.Refresh.Pause = true, pause })
	s.Note("Pausing the refresh", fmt.Sprintf("it reached its checkpoint at %d%%", checkpoint.Percent), "")
	s.Emit(fmt.Sprintf("the refresh is paused at %d%%", checkpoint.Percent), fleetkit.RefreshPaused{Percent: checkpoint.Percent, Until: pause.At})
}

// ResumeRefresh ends the pause at a checkpoint.
func (s *Step) ResumeRefresh() error {
	switch r := s.Head.Refresh; {
	case !r.Active():
		return fmt.Errorf("%w: no refresh is under way", fleetkit.ErrNotFound)
	case !r.Paused:
		return fmt.Errorf("%w: the refresh is not paused at a checkpoint", fleetkit.ErrConflict)
	}
	s.passCheckpoint("a caller resumed it")
	return nil
}

func (s *Step) passCheckpoint(reason string) {
	s.editHead(func(h *Head) {
		r := &h.Refresh
		r.Checkpoints, r.Paused, r.Pause = r.Checkpoints[1:], false, Timer{}
	})
	s.Note("Resuming the refresh", reason, "")
}
