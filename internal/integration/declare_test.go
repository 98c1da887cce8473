package integration_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/memory"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
)

// Whether a list is nil or empty follows from how a host read its settings. It
// must not rerun a document, or make a launch differ from its own retry.
func TestAnEmptyListOrMapDeclaresWhatNoneDoes(t *testing.T) {
	ctx, w := t.Context(), memory.New(memory.Config{})
	h := mustHost(t, inWorld(w, w.Store))
	var (
		assoc  = association.Spec{Name: "setup", Document: backend.Document{Name: "install"}, Target: prodTarget()}
		group  = fleet.Spec{Name: "web", Max: 5, Hooks: []fleet.Hook{{Name: "drain", On: fleet.OnTerminate}}}
		launch = fleet.LaunchRequest{Capacity: 1, Token: "job"}
		scaled = scaling.Spec{Resource: "web", Max: 5, Alarms: []scaling.Alarm{
			{Name: "busy", Metric: backend.Metric{Name: "load"}, Comparison: scaling.Above, Threshold: 75},
		}}
	)
	declare := func() map[string]backend.Revision {
		require.NoError(t, h.assocs.Put(ctx, assoc))
		g, err := h.groups.Put(ctx, group)
		require.NoError(t, err)
		_, err = g.Launch(ctx, launch)
		require.NoError(t, err)
		require.NoError(t, h.scaler.Put(ctx, scaled))
		revisions, err := w.Store.Partitions(ctx, "")
		require.NoError(t, err)
		return revisions
	}
	before := declare()
	for _, declared := range []any{&assoc, &group, &launch, &scaled} {
		emptyNils(reflect.ValueOf(declared).Elem())
	}
	assert.Equal(t, before, declare())
}

// emptyNils replaces each nil slice and map that it can set with an empty one.
func emptyNils(v reflect.Value) {
	switch {
	case !v.CanSet():
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			emptyNils(field)
		}
	case v.Kind() == reflect.Map && v.IsNil():
		v.Set(reflect.MakeMap(v.Type()))
	case v.Kind() == reflect.Slice && v.IsNil():
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	case v.Kind() == reflect.Slice:
		for i := range v.Len() {
			emptyNils(v.Index(i))
		}
	}
}
