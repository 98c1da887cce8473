package integration_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/benbjohnson/clock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
)

// The fault simulation runs one goroutine at a time. Here two running replicas
// are called from many at once, by callers who then overwrite whatever they
// passed in or got back, so that the race detector sees any memory they share.
func TestAnyCallsAtOnceShareNoMemoryAndLeaveNothingBehind(t *testing.T) {
	for seed := range uint64(2) {
		synctest.Test(t, func(t *testing.T) {
			ctx := t.Context()
			w := memory.New(memory.Config{Clock: clock.New(), BootTime: 10 * time.Second, CommandTime: 2 * time.Second})
			c := inWorld(w, memory.NewSharedStore())
			c.inventory, c.onEvent = nil, func(e fleetkit.Event) { assert.NotContains(t, e.Message, "panic") }
			hosts := []*host{mustHost(t, c), mustHost(t, c)}
			for _, h := range hosts {
				h.start(t)
			}

			var callers sync.WaitGroup
			for i := range uint64(16) {
				callers.Go(func() {
					random := rand.New(rand.NewPCG(seed, i))
					for range 150 {
						impatient, cancel := context.WithTimeout(ctx, time.Duration(1+random.IntN(5))*time.Second)
						v := &vandal{t: t, host: hosts[random.IntN(len(hosts))], Rand: random, ctx: impatient}
						v.call()
						cancel()
						time.Sleep(time.Duration(random.IntN(3)) * time.Second)
					}
				})
			}
			callers.Wait()
			assert.Positive(t, w.Compute.Launched())
			assert.NotEmpty(t, w.Executor.Runs())

			h := hosts[0]
			for _, err := range []error{h.scaler.Delete(ctx, "p"), h.assocs.Delete(ctx, "setup"), h.groups.Delete(ctx, "p", fleet.DeleteOptions{Force: true})} {
				require.True(t, err == nil || errors.Is(err, fleetkit.ErrNotFound), "%v", err)
			}
			time.Sleep(10 * time.Minute)
			assert.Empty(t, w.Compute.Instances())
			assert.Zero(t, w.Resumer.Unforgotten())
			for _, list := range []func(context.Context) ([]string, error){h.groups.List, h.assocs.List, h.scaler.List} {
				names, err := list(ctx)
				require.NoError(t, err)
				assert.Empty(t, names)
			}
		})
	}
}

// vandal is a caller that treats every value that it holds as its own.
type vandal struct {
	*host
	*rand.Rand
	t   *testing.T
	ctx context.Context
}

const graffiti = "graffiti"

func (v *vandal) call() {
	ctx, node := v.ctx, ""
	calls := []func(){v.declare, v.declare, v.deleteSeldom}
	if p, err := v.groups.Pool(ctx, "p"); err == nil {
		if instances, _ := p.Instances(ctx); len(instances) > 0 {
			node = instances[v.IntN(len(instances))].ID
		}
		calls = append(calls, v.poolCalls(p, node)...)
	}
	calls = append(calls,
		func() { v.got(v.groups.Inventory(ctx)) },
		func() { v.got(v.assocs.Get(ctx, "setup")) },
		func() { v.got(v.assocs.Start(ctx, "setup")) },
		func() { v.got(v.assocs.Wait(ctx, "setup", association.Latest)) },
		func() { v.got(nil, v.assocs.Cancel(ctx, "setup", association.Latest)) },
		func() { v.got(nil, v.assocs.Apply(ctx, node, "setup")) },
		func() { v.got(v.assocs.LastResult(ctx, "setup", node)) },
		func() { v.got(v.assocs.Executions(ctx, "setup", "")) },
		func() { v.got(v.assocs.Results(ctx, "setup", association.Latest, "")) },
		func() { v.got(v.assocs.History(ctx, "setup", "")) },
		func() { v.got(v.assocs.Versions(ctx, "setup", "")) },
		func() { v.got(v.assocs.NonCompliant(ctx, "setup", "")) },
		func() {
			v.got(v.assocs.Preview(ctx, association.Spec{Name: "setup", Document: backend.Shell("true"), Target: prodTarget()}))
		},
		func() { v.got(v.scaler.Get(ctx, "p")) },
		func() { v.got(v.scaler.Activities(ctx, "p", "")) },
		func() { v.got(nil, v.scaler.WaitSteady(ctx, "p")) },
	)
	calls[v.IntN(len(calls))]()
}

func (v *vandal) poolCalls(p *fleet.Pool, node string) []func() {
	ctx, user := v.ctx, fmt.Sprint("user-", v.IntN(8))
	return []func(){
		func() { v.got(p.AcquireWith(ctx, user, fleet.AcquireOptions{Wait: true, TTL: time.Minute})) },
		func() { s, _ := p.Session(ctx, user); v.got(nil, p.Release(ctx, s)) },
		func() { s, _ := p.Session(ctx, user); v.got(p.Renew(ctx, s)) },
		func() { v.got(p.Launch(ctx, fleet.LaunchRequest{Capacity: 2, Zone: "a", Token: user})) },
		func() { v.got(p.InstancesByToken(ctx, user)) },
		func() { v.got(p.WaitInService(ctx, node)) },
		func() { v.got(nil, p.Terminate(ctx, node, fleet.TerminateOptions{})) },
		func() { v.got(nil, errors.Join(p.Protect(ctx, node), p.Cordon(ctx, node))) },
		func() { v.got(nil, errors.Join(p.Unprotect(ctx, node), p.Uncordon(ctx, node))) },
		func() { v.got(nil, p.StartRefresh(ctx, fleet.Refresh{})) },
		func() { v.got(nil, p.CancelRefresh(ctx)) },
		func() { v.got(p.WaitRefresh(ctx)) },
		func() { v.got(p.Status(ctx)) },
		func() { v.got(p.Instance(ctx, node)) },
		func() { v.got(p.Instances(ctx)) },
		func() { v.got(p.Sessions(ctx)) },
		func() { v.got(p.Activities(ctx, "")) },
	}
}

func (v *vandal) declare() {
	version := fmt.Sprint(v.IntN(10) / 9)
	assoc := association.Spec{Name: "setup", Document: backend.Shell("install " + version), Target: prodTarget()}
	v.got(&assoc, v.assocs.Put(v.ctx, assoc))
	pool := fleet.PoolSpec{Sessions: fleet.Sessions{SessionsPerInstance: 2}, Spec: fleet.Spec{
		Name: "p", Max: 30, Zones: []string{"a", "b"}, Tags: map[string]string{"env": "prod"},
		Template: backend.Template{Version: version, Data: map[string]string{"image": "base"}},
		Hooks:    []fleet.Hook{{Name: "configure", Func: "configure", Args: []string{"setup"}}},
	}}
	_, err := v.groups.PutPool(v.ctx, pool)
	v.got(&pool, err)
	scaled := scaling.Spec{Resource: "p", Min: 4, Max: 30, Policies: []scaling.Policy{scaling.Buffer{Spare: 4}, scaling.ServiceLevel{Served: 99}}}
	v.got(&scaled, v.scaler.Put(v.ctx, scaled))
}

func (v *vandal) deleteSeldom() {
	switch v.IntN(20) {
	case 0:
		v.got(nil, v.groups.Delete(v.ctx, "p", fleet.DeleteOptions{Force: true}))
	case 1:
		v.got(nil, v.assocs.Delete(v.ctx, "setup"))
	case 2:
		v.got(nil, v.scaler.Delete(v.ctx, "p"))
	}
}

// got checks what a call returned, and defaces it. Most calls may be refused.
func (v *vandal) got(result any, err error) {
	text := fmt.Sprint(result, err)
	assert.NotErrorIs(v.t, err, fleetkit.ErrUnreadable)
	for _, bad := range []string{graffiti, "panic"} {
		assert.NotContains(v.t, text, bad)
	}
	deface(reflect.ValueOf(result))
}

// deface overwrites every exported string that it can reach and set.
func deface(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		deface(v.Elem())
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				deface(value)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			deface(v.Index(i))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			if deface(value); value.Kind() == reflect.String {
				v.SetMapIndex(key, reflect.ValueOf(graffiti).Convert(value.Type()))
			}
		}
	case reflect.String:
		if v.CanSet() {
			v.SetString(graffiti)
		}
	default:
	}
}
