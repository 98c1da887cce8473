package fleetkit

import "time"

// SessionStarted reports that a session was given a slot.
type SessionStarted struct {
	ID         string
	Generation int64
	Instance   string
	// Waited is the time since it first asked.
	Waited time.Duration
}

// SessionRestored reports that an instance which was taken for lost has turned
// up, and with it a session that was reported as [SessionEnded]. The instance
// is busy until that generation of the session is released or expires.
type SessionRestored struct {
	ID         string
	Generation int64
	Instance   string
	// Superseded reports that the ID has since been given a slot elsewhere,
	// which is the one that Acquire returns.
	Superseded bool
}

func (SessionStarted) detail()  {}
func (SessionRestored) detail() {}
