package plan

import (
	"encoding/json"
	"strconv"
)

// Command is what a node is doing now. It is stored before it is sent. Each
// step, and each repeat of one, is a new command with a key of its own.
type Command struct {
	CommandID
	Phase Phase `json:"p"`
	// Deadline is when it must have ended or, if it is Waiting, when it is due.
	Deadline Nanos `json:"d"`
	// Issued is when Deadline was set, if that was after the node started.
	Issued  Nanos  `json:"i,omitzero"`
	Address string `json:"a,omitzero"`
	// Machine is the machine that the executor bound the key to, if it did. Later
	// steps keep it, so that they cannot run on another, unless their user differs.
	Machine string `json:"m,omitzero"`
	// Requested marks a run for Apply, which no execution can interrupt.
	Requested bool `json:"requested,omitzero"`
	// Exempt means that its slot is outside the round's error budget: it was
	// requested, or its failure has been counted.
	Exempt bool `json:"exempt,omitzero"`
	// Clipped means that Deadline is the end of the execution's window.
	Clipped   bool         `json:"clipped,omitzero"`
	Extension Extension    `json:"extension,omitzero"`
	Progress  StepProgress `json:"steps,omitzero"`
}

// CommandID is the random name of the worker that issued a command, and a
// number that the worker never uses again, even if the store goes back in time.
type CommandID struct {
	Worker string `json:"w"`
	Number int64  `json:"n"`
}

// Key returns the key under which an executor knows the command.
func (id CommandID) Key() string { return id.Worker + "-" + strconv.FormatInt(id.Number, 10) }

// Unsent reports whether the worker whose last sent command is given issued this
// one, and has yet to send it, as when the commit seemed to fail.
func (id CommandID) Unsent(sent CommandID) bool {
	return id.Worker == sent.Worker && id.Number > sent.Number
}

// Phase is where a command is in its life. It holds a concurrency slot in every
// phase but Overdue and ended.
type Phase string

const (
	// Waiting has no key yet: it is a step, or a repeat of one, that is not due.
	Waiting Phase = "waiting"
	// Active is to be sent, or has been.
	Active Phase = "active"
	// Stopping is to be interrupted.
	Stopping Phase = "stopping"
	// Surviving was stopped, but part of it still runs. It has no deadline.
	Surviving Phase = "surviving"
	// Orphaned may be running, with no way to hear of it, until its deadline.
	Orphaned Phase = "orphaned"
	// Overdue has not returned long after its deadline. It keeps only its own
	// node from running.
	Overdue Phase = "overdue"
	// ended is never stored.
	ended Phase = "ended"
)

// event is something that happens to a command.
type event int

const (
	interrupted event = iota // its execution was cancelled, or its window ended
	returned                 // the executor gave its result
	survived                 // the executor could not stop all of it
	lost                     // nothing can give its result any more
	expired                  // its deadline, and any grace, has passed
	terminated               // the inventory confirmed that its node has ended
	cleared                  // the host says that it is not running
)

// transitions gives the phase that follows an event. An event that a phase does
// not list leaves it as it is. When a node has further steps, the next one's
// command takes the place of one that would be Orphaned or Overdue.
//
//exhaustive:enforce
var transitions = map[Phase]map[event]Phase{
	Waiting:   {interrupted: ended, expired: ended, terminated: ended},
	Active:    {interrupted: Stopping, returned: ended, survived: Surviving, lost: Orphaned, expired: Overdue, terminated: ended},
	Stopping:  {returned: ended, survived: Surviving, lost: Orphaned, expired: Overdue, terminated: ended},
	Surviving: {returned: ended, lost: Orphaned, terminated: ended, cleared: ended},
	Orphaned:  {expired: ended, terminated: ended, cleared: ended},
	Overdue:   {returned: ended, terminated: ended, cleared: ended},
	ended:     {},
}

func (p Phase) accepts(e event) bool { return transitions[p][e] != "" }

// Awaited reports whether a worker should be waiting for the command's result.
func (p Phase) Awaited() bool { return p.accepts(returned) }

// unknownMachine is the name of no machine. A command that is bound to it can be
// collected, but not started.
const unknownMachine = "unknown"

// UnmarshalJSON also reads format 1, which had no phases and bound no machines.
func (c *Command) UnmarshalJSON(data []byte) error {
	type fields Command
	stored := struct {
		*fields
		Overdue bool `json:"overdue"`
	}{fields: (*fields)(c)}
	if err := json.Unmarshal(data, &stored); err != nil || c.Phase != "" {
		return err
	}
	c.Machine = unknownMachine
	switch {
	case stored.Overdue:
		c.Phase = Overdue
	case c.Exempt && !c.Requested:
		c.Phase = Orphaned
	default:
		c.Phase = Active
	}
	return nil
}
