package sim_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
)

var (
	errOutage  = errors.New("the store is unreachable")
	errNoReply = errors.New("the store did not reply")
	errHeld    = errors.New("the commit is held back")
)

// shortestOutage is how long calls must fail for that to be more than a blip.
const shortestOutage = 2 * time.Second

// database is a store, and every record that was ever committed to it.
type database struct {
	*memory.Store
	written map[string][]write // by partition
}

type write struct {
	backend.Record
	at time.Time
}

func newDatabase(shared bool) *database {
	if shared {
		return &database{memory.NewSharedStore(), map[string][]write{}}
	}
	return &database{memory.NewStore(), map[string][]write{}}
}

// stored reports whether one committed record held all of the texts.
func (db *database) stored(partition string, texts ...string) bool {
	for _, r := range slices.Backward(db.written[partition]) {
		if !slices.ContainsFunc(texts, func(text string) bool { return !bytes.Contains(r.Value, []byte(text)) }) {
			return true
		}
	}
	return false
}

// firstStored returns when a record first held the text, or zero.
func (db *database) firstStored(partition, text string) time.Time {
	for _, r := range db.written[partition] {
		if bytes.Contains(r.Value, []byte(text)) {
			return r.at
		}
	}
	return time.Time{}
}

// commit applies a commit if the partition is still at the revision that it
// was decided on, as a store that compares and swaps does.
func (s *sim) commit(db *database, who, partition string, at backend.Revision, c *backend.Commit) (landed bool) {
	if err := db.Update(s.ctx, partition, at, func(changes backend.Changes) (*backend.Commit, error) {
		if landed = changes.Revision == at; !landed {
			return nil, nil
		}
		return c, nil
	}); err != nil {
		s.t.Error(err)
	}
	if landed && !isRoster(partition) {
		for _, r := range c.Records {
			db.written[partition] = append(db.written[partition], write{r, time.Now()})
		}
		s.note("%s commits %s #%d, %d records", who, partition, at.Seq+1, len(c.Records))
		s.commits[partition]++
		s.checkDecisions(who, partition, c.Records)
		s.stirs("write to", partition)
	}
	return landed
}

// isRoster reports whether a partition holds heartbeats, which never stop.
func isRoster(partition string) bool { return !strings.Contains(partition, "/") }

// stirs notes a write or an effect. The broken group's never stop.
func (s *sim) stirs(what, subject string) {
	if !strings.HasSuffix(subject, doomed) {
		s.stirred, s.stir = time.Now(), what+" "+subject
	}
}

// connection is one process's way to a database.
type connection struct {
	p  *process
	db *database
}

type watchedConnection struct{ connection }

func (p *process) connect(db *database) backend.Store {
	if p.sim.watched {
		return watchedConnection{connection{p, db}}
	}
	return connection{p, db}
}

func (c watchedConnection) WatchStore(ctx context.Context, prefix string, changed func(string)) error {
	return c.db.WatchStore(ctx, prefix, func(partition string) {
		if c.p.resumed == nil && !isRoster(partition) { // A store may miss announcements.
			changed(partition)
		}
	})
}

func (c connection) Exclusive() bool { return c.db.Exclusive() }

// open waits out a pause and fails in an outage. Calls go on under the
// simulation's context, because theirs end by timers that it does not order.
func (c connection) open(ctx context.Context, partition string) error {
	if err := c.p.awake(ctx); err != nil {
		return err
	}
	out := time.Now().Before(c.p.sim.outageEnds) && (c.p.sim.outageOn == nil || c.p.sim.outageOn == c.p.host)
	if partition == "fleet" || partition == "fleet/"+pool {
		if out && !c.p.cutOff {
			c.p.cutOffAt = time.Now()
		}
		c.p.cutOff, c.p.inOutage = out, out && time.Since(c.p.cutOffAt) >= shortestOutage
	}
	if out {
		return errOutage
	}
	return nil
}

func (c connection) Read(ctx context.Context, partition string, since backend.Revision) (backend.Changes, error) {
	if err := c.open(ctx, partition); err != nil {
		return backend.Changes{}, err
	}
	return c.db.Read(c.p.sim.ctx, partition, since)
}

func (c connection) Partitions(ctx context.Context, prefix string) (map[string]backend.Revision, error) {
	if err := c.open(ctx, ""); err != nil {
		return nil, err
	}
	return c.db.Partitions(c.p.sim.ctx, prefix)
}

func (c connection) History(ctx context.Context, partition string, keys backend.KeyRange, limit int) ([]backend.Record, error) {
	if err := c.open(ctx, ""); err != nil {
		return nil, err
	}
	return c.db.History(c.p.sim.ctx, partition, keys, limit)
}

// Update reads, decides, and then compares and swaps, so a process can crash
// or be paused between deciding and committing.
func (c connection) Update(ctx context.Context, partition string, since backend.Revision, decide func(backend.Changes) (*backend.Commit, error)) error {
	p, s := c.p, c.p.sim
	for {
		changes, err := c.Read(ctx, partition, since)
		if err != nil {
			return err
		}
		commit, err := decide(changes)
		if err != nil || commit == nil {
			return err
		}
		p.point("before", "write")
		if err := c.open(ctx, partition); err != nil {
			return err
		}
		land := func() bool { return s.commit(c.db, p.name, partition, changes.Revision, commit) }
		switch err := c.mishap(partition, land); {
		case errors.Is(err, errHeld):
		case err != nil:
			return err
		case land():
			p.point("after", "write")
			return p.awake(ctx)
		}
	}
}

// The ways in which a commit can go wrong.
const (
	rerun       = "is decided again"
	dropped     = "is dropped"
	unanswered  = "lands with no reply"
	unconfirmed = "lands with no reply, and the store goes away"
	late        = "lands late"
)

// mishap applies the next commit fault, if it is due.
func (c connection) mishap(partition string, land func() bool) error {
	s := c.p.sim
	if len(s.mishaps) == 0 || !s.oneIn(3) || isRoster(partition) && !s.oneIn(8) {
		return nil
	}
	kind := s.mishaps[0]
	s.mishaps = s.mishaps[1:]
	s.note("FAULT a commit of %s to %s %s", c.p.name, partition, kind)
	switch kind {
	case rerun:
		return errHeld
	case unanswered:
		land()
	case unconfirmed:
		land()
		s.disruptions++
		s.outageOn, s.outageEnds = c.p.host, time.Now().Add(time.Second)
	case late:
		delay := s.seconds(0, 8)
		s.world.Go(s.ctx, func(ctx context.Context) {
			if s.sleep(within(s.callerLife, ctx), delay) {
				land()
			}
		})
	}
	return errNoReply
}
