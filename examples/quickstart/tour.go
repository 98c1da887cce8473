//go:build linux || darwin

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/target"
)

const poolName, setupName, spare = "desktops", "setup", 2

// The specs are plain data. Putting one again, unchanged, does nothing.
var (
	poolSpec = fleet.PoolSpec{Spec: fleet.Spec{
		Name:  poolName,
		Max:   9,
		Zones: []string{"a", "b", "c"},
		Hooks: []fleet.Hook{{Name: "configure", Func: "apply", Args: []string{setupName}}},
	}}
	setupSpec = association.Spec{
		Name:     setupName,
		Target:   target.Tag(fleet.TagGroup, poolName),
		Document: backend.Shell("sleep 1", `echo "configured $FLEETKIT_NODE_ID"`),
	}
	scalingSpec = scaling.Spec{Resource: poolName, Min: 1, Max: 9, Policies: []scaling.Policy{scaling.Buffer{Spare: spare, IdleTime: time.Second}}}
)

type tour struct {
	groups       *fleet.Manager
	associations *association.Manager
	scaler       *scaling.Scaler
	pool         *fleet.Pool
	// bookmark is a file that holds the number of steps done.
	bookmark string
}

// Each step is safe to repeat, so a run that was killed takes up the one it was in.
var steps = []struct {
	title string
	do    func(*tour, context.Context) error
}{
	{"Launch an instance in each of three zones. Each is configured before it serves.", (*tour).launch},
	{"Three users take a session each.", (*tour).arrive},
	{"Scale out: the policy keeps two instances spare.", (*tour).scale},
	{"Two users leave.", (*tour).leave},
	{"Scale in: idle instances go, and the busy one stays.", (*tour).scale},
}

func (t *tour) walk(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	mark, _ := os.ReadFile(t.bookmark)
	done, _ := strconv.ParseUint(string(mark), 10, 8)
	if int(done) >= len(steps) {
		return nil
	}
	if err := t.associations.Put(ctx, setupSpec); err != nil {
		return err
	}
	if t.pool, err = t.groups.PutPool(ctx, poolSpec); err != nil {
		return err
	}
	if len(mark) > 0 {
		fmt.Println("Carrying on from an earlier run, with the processes that it left.")
	}
	for i := int(done); i < len(steps); i++ {
		if err := t.mark(i); err != nil {
			return err
		}
		fmt.Printf("\n%d. %s\n", i+1, steps[i].title)
		if err := steps[i].do(t, ctx); err != nil {
			return err
		}
		time.Sleep(time.Second / 2) // For the reader.
	}
	return nil
}

func (t *tour) launch(ctx context.Context) error {
	for _, zone := range poolSpec.Zones {
		// Launch returns with the instances' IDs. The token makes it safe to repeat.
		launched, err := t.pool.Launch(ctx, fleet.LaunchRequest{Capacity: 1, Zone: zone, Token: "first-" + zone})
		if err != nil {
			return err
		}
		if launched.Capacity == 0 {
			return launched.Failures[0].Err
		}
	}
	return t.showWhenSteady(ctx)
}

func (t *tour) arrive(ctx context.Context) error {
	for _, user := range []string{"user-1", "user-2", "user-3"} {
		session, err := t.pool.AcquireWith(ctx, user, fleet.AcquireOptions{Wait: true})
		if err != nil {
			return err
		}
		fmt.Printf("   %s is on %s\n", user, session.Instance)
	}
	return nil
}

func (t *tour) leave(ctx context.Context) error {
	sessions, err := t.pool.Sessions(ctx)
	for _, session := range sessions {
		if session.ID != "user-1" && err == nil {
			fmt.Printf("   %s leaves %s\n", session.ID, session.Instance)
			err = t.pool.Release(ctx, session)
		}
	}
	return err
}

func (t *tour) scale(ctx context.Context) error {
	if err := t.scaler.Put(ctx, scalingSpec); err != nil {
		return err
	}
	// The pool follows its demand by itself. The tour only waits to show that.
	for {
		status, err := t.pool.Status(ctx)
		if err != nil {
			return err
		}
		if status.Desired == status.Pool.Demand+spare {
			fmt.Printf("   Demand is %d, so the pool wants %d.\n", status.Pool.Demand, status.Desired)
			return t.showWhenSteady(ctx)
		}
		time.Sleep(time.Second / 10)
	}
}

func (t *tour) showWhenSteady(ctx context.Context) error {
	if err := t.pool.WaitSteady(ctx); err != nil {
		return err
	}
	instances, err := t.pool.Instances(ctx)
	for _, in := range instances {
		fmt.Printf("   %s  zone %s  pid %-7s %s  sessions: %d\n", in.ID, in.Zone, in.Address, in.State, in.Sessions)
	}
	return err
}

// mark replaces the bookmark whole, so that a kill cannot leave it empty.
func (t *tour) mark(done int) error {
	draft := t.bookmark + ".new"
	if err := os.WriteFile(draft, []byte(strconv.Itoa(done)), 0o600); err != nil {
		return err
	}
	return os.Rename(draft, t.bookmark)
}

func (t *tour) cleanUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	fmt.Printf("\n%d. Clean up.\n", len(steps)+1)
	for _, err := range []error{
		t.mark(len(steps)),
		t.scaler.Delete(ctx, poolName),
		t.groups.Delete(ctx, poolName, fleet.DeleteOptions{Force: true}),
		t.associations.Delete(ctx, setupName),
		t.groups.WaitDeleted(ctx, poolName),
		t.associations.WaitDeleted(ctx, setupName),
	} {
		if err != nil && !errors.Is(err, fleetkit.ErrNotFound) {
			return err
		}
	}
	fmt.Println("   Every process is gone.")
	return os.Remove(t.bookmark)
}
