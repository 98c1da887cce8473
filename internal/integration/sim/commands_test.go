package sim_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/internal/idle"
	"github.com/fleetkit/fleetkit/target"
)

// The associations.
const (
	setup   = "setup"   // configures the pool's instances, from their launch hook
	patch   = "patch"   // is edited, started, cancelled and deleted
	nightly = "nightly" // runs once, on schedule
)

const (
	nodeCount      = 6
	deadNode       = "dead"
	canaryNode     = "n0"
	commandTimeout = 2 * time.Minute
)

// commands is what the simulation knows of what ran on the nodes.
type commands struct {
	editions map[string]*edition // by the version of their document
	keys     map[string]*sending
	// holds lists the times during which a cancel forbade the patch to start.
	holds []*hold
	// guests are nodes that joined for a while, and terminated those that have ended.
	guests     []string
	terminated map[string]bool
	// images counts how often each node was re-imaged.
	images map[string]int
	// started holds commands and calls to the host in the order that they started,
	// and onNodes the commands alone. A command is filled in when it is checked.
	started, onNodes []*memory.Run
	attempts         []*attempt
	// judged is how many commands have been checked, and judgedSteps how many of started.
	judged, judgedSteps int
	// orphans lasts for the whole run, as a command can outlive its process.
	orphans     context.Context
	endCommands context.CancelFunc
}

// edition is one version of an association, as its caller declared it.
type edition struct {
	name, version          string
	concurrency, maxErrors int
	// bad has install end with exitCode on every node.
	bad      bool
	exitCode int
	// steps is nil for a single document.
	steps []string
	// canary has it run on canaryNode first.
	canary bool
	// rounds is the most executions, joins aside, that callers have asked for.
	rounds int
}

// sending is one command key.
type sending struct {
	// sender is the first to send it. called is set for a call to the host.
	sender                  *process
	called, first, deadline time.Time
	// overtaken means that it started after another process had gone on with its node.
	overtaken bool
	// sentAt and dueAt are those two times by its first sender's clock.
	sentAt, dueAt time.Time
	// orphaned means that it is a plain command whose process crashed.
	orphaned bool
	// node and caller are set for a plain command of the patch.
	node   string
	caller *process
}

func (p *process) newSending() *sending {
	return &sending{sender: p, first: time.Now(), sentAt: time.Now().Add(p.host.offset())}
}

// storedKey returns a command's key as the store has it.
func storedKey(key string) string {
	worker, number, _ := strings.Cut(key, "-")
	return fmt.Sprintf(`"w":%q,"n":%s,`, worker, number)
}

func node(id string, offline bool) target.Node {
	n := target.Node{ID: id, Tags: map[string]string{"role": "server"}, Offline: offline}
	if id == canaryNode {
		n.Tags["ring"] = "canary"
	}
	return n
}

func (s *sim) setUpCommands() {
	s.editions, s.keys = map[string]*edition{}, map[string]*sending{}
	s.terminated, s.images = map[string]bool{}, map[string]int{}
	if s.seed%2 == 0 {
		s.world.Resumer.KeepRecordsOnNodes()
	}
	s.orphans, s.endCommands = context.WithCancel(context.Background())
	s.reviveNodes()
	if s.broken {
		s.world.Inventory.Put(node(deadNode, true))
	}
	s.world.Executor.Script(s.outcomeOf)
}

func (s *sim) reviveNodes() {
	for i := range nodeCount {
		s.world.Inventory.Put(node(fmt.Sprint("n", i), false))
	}
}

func (s *sim) troubleANode() {
	id := fmt.Sprint("n", s.IntN(nodeCount))
	switch how := pick(s.dice, "goes offline", "leaves", "returns", "hangs", "fails", "drops watches", "is re-imaged", "is terminated"); how {
	case "is re-imaged":
		id = s.busyNode(id)
		s.note("FAULT %s %s", id, how)
		s.images[id]++
		s.world.Resumer.Reimage(id)
	case "is terminated":
		s.terminateAGuest(s.oneIn(2))
	case "hangs":
		s.inject("hang", memory.OpExecute, memory.HangCommand().Once())
	case "fails":
		s.inject("exit 2 from", memory.OpExecute, memory.FailCommand(2).Once())
	case "drops watches":
		s.note("FAULT the inventory %s", how)
		s.world.Inventory.DropWatches()
	case "leaves":
		s.note("FAULT %s %s", id, how)
		s.world.Inventory.Remove(id)
	default:
		s.note("FAULT %s %s", id, how)
		s.world.Inventory.Put(node(id, how != "returns"))
	}
}

// busyNode returns a server that is running a command, or else the given one.
func (s *sim) busyNode(otherwise string) string {
	for _, r := range s.world.Executor.Runs() {
		if r.End.IsZero() && r.Document.Name != setup {
			return r.Node.ID
		}
	}
	return otherwise
}

// addGuest has a new server join.
func (s *sim) addGuest() {
	id := fmt.Sprint("guest", len(s.guests)+len(s.terminated))
	s.note("%s joins", id)
	s.guests = append(s.guests, id)
	s.world.Inventory.Put(node(id, false))
}

// terminateAGuest ends one for good, with its commands, and the inventory says so.
func (s *sim) terminateAGuest(planned bool) {
	if len(s.guests) == 0 {
		return
	}
	id := s.guests[0]
	s.note("FAULT %s is terminated, planned: %v", id, planned)
	s.guests, s.terminated[id] = s.guests[1:], true
	s.images[id]++
	s.world.Resumer.Reimage(id)
	s.world.Executor.Finish(id, backend.Result{Interrupted: true})
	s.world.Inventory.Terminate(backend.Termination{ID: id, Planned: planned})
}

func passed(r memory.Run) bool {
	return !r.End.IsZero() && r.Result.ExitCode == 0 && !r.Result.TimedOut && !r.Result.Interrupted
}

// succeeded reports whether a command of an association, or of one version of
// it, has really succeeded on a node.
func (s *sim) succeeded(nameOrVersion, nodeID string) bool {
	for _, r := range s.world.Executor.Runs() {
		if r.Node.ID == nodeID && (r.Document.Name == nameOrVersion || r.Document.Version == nameOrVersion) &&
			stepOf(r.Command) == s.editions[r.Document.Version].lastStep() && passed(r) {
			return true
		}
	}
	return false
}

// clearStuck does what a host is asked to: a plain command that was overdue when
// its process died can never return, so its node waits until it is cleared.
func (s *sim) clearStuck() {
	status, _ := s.auditor.rollouts.Get(s.ctx, patch) // If it is missing, a goal says so.
	if status.Running != nil {
		return // A command that still holds a slot must give it up unasked.
	}
	for _, id := range status.Stuck {
		if slices.ContainsFunc(slices.Collect(maps.Values(s.keys)), func(k *sending) bool { return k.node == id && k.caller.dead() }) {
			s.note("the operator clears %s: %v", id, s.auditor.rollouts.Clear(s.ctx, patch, id))
			s.stirs("clearing of", id)
		}
	}
	if e := status.Latest; e != nil && s.heldByAFault(e) && status.Held != "" && len(status.Stuck) == 0 {
		s.editions[versionOf(status.Spec)].rounds++
		_, err := s.auditor.rollouts.Retry(s.ctx, patch)
		s.note("the operator retries the patch: %v", err)
		s.stirs("retry of", patch)
	}
}

// executor is one process's way to run commands that it cannot resume.
type executor struct{ p *process }

// localize puts a command's deadline on the nodes' clock. A key keeps the
// deadline that it was first given, whichever replica names it later.
func (e executor) localize(cmd backend.Command) backend.Command {
	s := e.p.sim
	if s.keys[cmd.Key] == nil {
		left := min(cmd.Deadline.Sub(time.Now().Add(e.p.host.offset())), commandTimeout)
		k := e.p.newSending()
		k.deadline, k.dueAt, s.keys[cmd.Key] = time.Now().Add(left), cmd.Deadline, k
	}
	cmd.Deadline = s.keys[cmd.Key].deadline
	return labelled(cmd)
}

func (executor) Supports(backend.Feature) bool { return true }

func (e executor) send(ctx context.Context, kind string, cmd backend.Command, call backend.ExecutorFunc) (backend.Result, error) {
	s, cmd := e.p.sim, e.localize(cmd)
	return reach(ctx, e.p, kind, func() (backend.Result, error) {
		db, partition := s.side, "association/"+cmd.Document.Name
		if cmd.Document.Name == setup {
			db = s.main
		}
		if !db.stored(partition, storedKey(cmd.Key)) {
			s.fail(1, "%s sends command %s, which was never stored", e.p.name, cmd.Key)
		}
		s.note("%s: %s %s %s on %s as %s", e.p.name, kind, cmd.Document.Version, stepOf(cmd), cmd.Node.ID, cmd.Key)
		s.stirs("command on", cmd.Node.ID)
		if s.terminated[cmd.Node.ID] {
			return backend.Result{}, backend.ErrUnreachable
		}
		image := s.images[cmd.Node.ID]
		result, err := call(ctx, cmd)
		if kind == "resume" && s.images[cmd.Node.ID] != image { // All that the caller sees is that its connection is lost.
			result, err = backend.Result{}, memory.ErrNoReply
		}
		s.note("%s: %s on %s gives %+v, %v", e.p.name, cmd.Document.Version, cmd.Node.ID, result, err)
		return result, err
	})
}

// Execute stops the command when ctx ends, unless that is because its process
// crashed: the command then runs on, with nobody to hear of it.
func (e executor) Execute(ctx context.Context, cmd backend.Command) (backend.Result, error) {
	s := e.p.sim
	e.p.executing++
	defer func() { e.p.executing-- }()
	return e.send(ctx, "execute", cmd, func(ctx context.Context, cmd backend.Command) (backend.Result, error) {
		if err := ctx.Err(); err != nil {
			return backend.Result{}, err
		}
		if cmd.Document.Name == patch {
			s.keys[cmd.Key].node, s.keys[cmd.Key].caller = cmd.Node.ID, e.p
		}
		var (
			result     backend.Result
			err        error
			done       = make(chan struct{})
			life, stop = context.WithCancel(s.orphans)
		)
		idle.Go(ctx, func(ctx context.Context) {
			defer close(done)
			defer stop()
			if result, err = s.world.Executor.Execute(within(life, ctx), cmd); errors.Is(err, memory.ErrNoReply) {
				// Execute may return only once the command has ended, and that is now sure only at its deadline.
				s.sleep(within(s.orphans, ctx), time.Until(cmd.Deadline))
			}
		})
		if cause := idle.Wait(ctx, nil, done, time.Time{}); cause != nil {
			if e.p.awake(ctx) != nil {
				s.keys[cmd.Key].orphaned = true
				return backend.Result{}, errDead
			}
			stop()
			if _ = idle.Wait(context.WithoutCancel(ctx), nil, done, time.Time{}); err != nil {
				err = cause
			}
		}
		if err == nil && s.lostResults > 0 {
			s.lostResults--
			return backend.Result{}, memory.ErrNoReply
		}
		return result, err
	})
}

// resumer is one process's way to run commands that outlive it.
type resumer struct{ executor }

func (r resumer) Resume(ctx context.Context, cmd backend.Command) (backend.Result, error) {
	return r.send(ctx, "resume", cmd, r.p.sim.world.Resumer.Resume)
}

func (r resumer) Interrupt(ctx context.Context, cmd backend.Command) error {
	return r.tell(ctx, "interrupt", cmd, r.p.sim.world.Resumer.Interrupt)
}

func (r resumer) Forget(ctx context.Context, cmd backend.Command) error {
	return r.tell(ctx, "forget", cmd, r.p.sim.world.Resumer.Forget)
}

func (r resumer) tell(ctx context.Context, kind string, cmd backend.Command, call func(context.Context, backend.Command) error) error {
	cmd = r.localize(cmd)
	return r.p.do(ctx, kind, func() error {
		err := call(ctx, cmd)
		r.p.sim.note("%s: %s %s: %v", r.p.name, kind, cmd.Key, err)
		r.p.sim.stirs("call to "+kind, cmd.Key)
		return err
	})
}

// inventory is one process's way to the fixed nodes.
type inventory struct{ p *process }

func (p *process) nodes() backend.Inventory {
	if p.sim.watched {
		return inventory{p}
	}
	return backend.InventoryFunc(inventory{p}.Inventory)
}

func (v inventory) Inventory(ctx context.Context) (backend.Listing, error) {
	return reach(ctx, v.p, "inventory", func() (backend.Listing, error) { return v.p.sim.world.Inventory.Inventory(ctx) })
}

func (v inventory) WatchInventory(ctx context.Context, changed func(backend.InventoryChange)) error {
	return v.p.do(ctx, "inventory", func() error { return v.p.sim.world.Inventory.WatchInventory(ctx, changed) })
}

// heldByAFault reports whether a fault stopped an execution in one of the ways
// that rightly last until a retry: a canary was stuck, or missing from a listing,
// or a takeover lost a plain command.
func (s *sim) heldByAFault(e *association.Execution) bool {
	badListings := slices.Contains(s.faults, "empty listing") || slices.Contains(s.faults, "partial listing")
	return e.Stop == association.CauseWave && e.Counts.Skipped > 0 ||
		e.Stop == association.CauseInvalidTarget && badListings ||
		e.Counts.Unknown > 0 && !s.swapped && s.replicas > 1
}
