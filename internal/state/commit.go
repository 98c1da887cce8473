package state

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/fleetkit/fleetkit/backend"
)

// serve handles the first n calls with at most one commit.
func (p *Partition[M]) serve(ctx context.Context, calls []*call[M]) (n int) {
	for _, c := range calls {
		if c.first != nil {
			c.first()
			c.first = nil
		}
	}
	// Peeks at the front need not wait for a commit.
	if cached := slices.IndexFunc(calls, func(c *call[M]) bool { return c.access != peek }); cached != 0 && p.Cached() {
		if cached > 0 {
			calls = calls[:cached]
		}
		p.runAll(calls, peek)
		return len(calls)
	}
	var err error
	began := p.clock.Now().UTC()
	if slices.ContainsFunc(calls, (*call[M]).writes) {
		var early *decision
		if p.Cached() && !slices.ContainsFunc(calls, func(c *call[M]) bool { return c.access == update || c.access == view }) {
			early = p.decide(calls)
			if early.commit == nil && !slices.ContainsFunc(calls, (*call[M]).needsStore) {
				p.runAll(calls, peek)
				return len(calls)
			}
		}
		calls, err = p.commit(ctx, calls, early)
	} else {
		err = p.view(ctx, calls)
	}
	if err != nil {
		err = p.failed(began, err)
		for _, c := range calls {
			c.err = err
		}
		return len(calls)
	}
	p.runAll(calls, peek)
	return len(calls)
}

// failed reports and words a failure of the store.
func (p *Partition[M]) failed(began time.Time, err error) error {
	p.observer.Failed(began)
	return fmt.Errorf("%w: %s: %w", errStore, p.schema.partition, err)
}

func (p *Partition[M]) runAll(calls []*call[M], a access) {
	for _, c := range calls {
		if c.access == a {
			p.run(c)
		}
	}
}

// run calls one callback and returns its writes. If it fails it leaves none.
func (p *Partition[M]) run(c *call[M]) (records []backend.Record) {
	start := p.schema.mark()
	defer func() {
		if r := recover(); r != nil {
			c.err = fmt.Errorf("%s: %w", p.schema.partition, panicError(r))
		}
		if c.err != nil {
			p.schema.rollback(start)
			c.tx, records = Tx{}, nil
		}
	}()
	c.tx = Tx{Now: p.clock.Now().UTC()}
	c.err = c.fn(p.model, &c.tx)
	switch {
	case c.err != nil:
	case c.tx.drop:
		p.schema.clear()
	case p.schema.mark() == start:
	case !c.writes():
		c.err = errors.New("state: a view changed the model")
	default:
		records, c.err = p.schema.encode(start)
	}
	return records
}

func (p *Partition[M]) view(ctx context.Context, calls []*call[M]) error {
	changes, err := p.read(ctx, abandonedBy(calls), p.Revision())
	if err != nil {
		return err
	}
	if err := p.load(changes); err != nil {
		return err
	}
	p.runAll(calls, view)
	return nil
}

func (p *Partition[M]) read(ctx context.Context, abandoned func(context.Context), since backend.Revision) (changes backend.Changes, err error) {
	err = callStore(ctx, abandoned, func(ctx context.Context) error {
		changes, err = p.schema.store.Read(ctx, p.schema.partition, since)
		return err
	})
	return changes, err
}

// load brings the cache up to date.
func (p *Partition[M]) load(changes backend.Changes) error {
	cached := p.revision.Load()
	if cached != nil && *cached == changes.Revision {
		return nil
	}
	// Whatever a failed load left behind goes, and the format is checked.
	changes.Reset = changes.Reset || cached == nil
	if err := p.schema.load(changes); err != nil {
		p.revision.Store(nil)
		return err
	}
	p.advance(changes.Revision)
	p.observer.Loaded(cached != nil && changes.Revision.Seq <= cached.Seq)
	return nil
}

func (p *Partition[M]) advance(to backend.Revision) {
	p.revision.Store(&to)
	p.changed.Fire()
}

// commit runs the calls and stores their writes. It returns those that it
// handled: a call that drops the partition is the last. early, if not nil, is
// what the calls decided on the cached state.
func (p *Partition[M]) commit(ctx context.Context, calls []*call[M], early *decision) ([]*call[M], error) {
	var (
		commit  *backend.Commit
		handled = calls
		started = time.Now()
		cold    = !p.Cached()
	)
	err := callStore(ctx, abandonedBy(calls), func(ctx context.Context) error {
		return p.schema.store.Update(ctx, p.schema.partition, p.Revision(), func(changes backend.Changes) (*backend.Commit, error) {
			d := early
			commit, early = nil, nil
			if d == nil || changes.Revision != p.Revision() {
				p.schema.rollback(mark{})
				if err := p.load(changes); err != nil {
					return nil, err
				}
				d = p.decide(calls)
			}
			commit, handled = d.commit, calls[:d.handled]
			return commit, nil
		})
	})
	if commit != nil {
		var next backend.Revision
		if !commit.Delete {
			next = backend.Revision{Seq: p.Revision().Seq + 1, ID: commit.ID}
		}
		if err != nil && p.landed(ctx, calls, next) {
			err = nil
		}
		p.observer.Committed(time.Since(started), err)
		if err == nil {
			p.schema.accept()
			p.schema.format = format
			p.advance(next)
		}
	}
	if err != nil {
		p.schema.rollback(mark{})
		if cold { // all that was loaded may be the store's guess
			p.revision.Store(nil)
		}
		return calls, err
	}
	for _, c := range handled {
		p.publish(&c.tx)
	}
	return handled, nil
}

// decision is the outcome of running some calls on the model.
type decision struct {
	commit  *backend.Commit // nil if they wrote nothing
	handled int
}

func (p *Partition[M]) decide(calls []*call[M]) *decision {
	var records []backend.Record
	writers := 0
	for i, c := range calls {
		if c.access == peek {
			continue
		}
		written := p.run(c)
		if c.tx.drop {
			return &decision{&backend.Commit{Delete: true}, i + 1}
		}
		if len(written) > 0 {
			records, writers = append(records, written...), writers+1
		}
	}
	if writers == 0 {
		return &decision{nil, len(calls)}
	}
	if writers > 1 {
		records = lastOfEachKey(records)
	}
	if p.Revision().Seq == 0 || p.schema.format != format {
		records = append(records, backend.Record{Key: formatKey, Value: []byte(strconv.Itoa(format))})
	}
	commit := &backend.Commit{ID: rand.Int64(), Records: records, History: chunks(p.schema.history), Prune: p.schema.prune}
	return &decision{commit, len(calls)}
}

func lastOfEachKey(records []backend.Record) []backend.Record {
	place := make(map[string]int, len(records))
	unique := records[:0]
	for _, r := range records {
		if i, seen := place[r.Key]; seen {
			unique[i] = r
		} else {
			place[r.Key], unique = len(unique), append(unique, r)
		}
	}
	return unique
}

// landed settles a commit of unknown outcome: it landed if the store knows the
// revision that it would have made.
func (p *Partition[M]) landed(ctx context.Context, calls []*call[M], made backend.Revision) bool {
	changes, err := p.read(ctx, abandonedBy(calls), made)
	return err == nil && (changes.Revision == made || made.Seq > 0 && !changes.Reset)
}

func (p *Partition[M]) publish(tx *Tx) {
	for _, fn := range tx.after {
		fn()
	}
	for _, e := range tx.events {
		p.observer.Event(e)
	}
}
