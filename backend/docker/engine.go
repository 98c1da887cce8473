package docker

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/backend"
)

// concurrency is how many containers one call changes at a time on an engine.
const concurrency = 16

// engine is a [backend.KeyedProvider] on one Docker or Podman service. Its
// unexported methods take containers' IDs, and the others take instances'.
type engine struct {
	zone     string // empty if it serves every zone
	client   *client.Client
	cfg      ComputeConfig
	keyed    backend.Compute
	identity atomic.Pointer[engineIdentity]

	admission sync.Mutex // held while containers are counted against MaxInstances
	creating  sync.Map   // the keys for which Create is running
	// neverHealthy holds the IDs of the containers that were made here and have not
	// been seen to finish booting. An engine reports "unhealthy" whether or not a
	// check has ever passed.
	neverHealthy sync.Map
}

func newEngine(zone string, c *client.Client, cfg ComputeConfig) *engine {
	e := &engine{zone: zone, client: c, cfg: cfg}
	e.keyed = backend.NewKeyed(e, backend.KeyedOptions{Concurrency: concurrency})
	return e
}

func (e *engine) instanceID(containerID string) string {
	if e.zone == "" {
		return containerID
	}
	return e.zone + "." + containerID
}

func (e *engine) Create(ctx context.Context, req backend.CreateRequest) (backend.Instance, error) {
	if err := e.admit(ctx, req.Key); err != nil {
		return backend.Instance{}, err
	}
	defer e.creating.Delete(req.Key)
	options, err := e.cfg.Container(ctx, req)
	if err != nil {
		return backend.Instance{}, fmt.Errorf("%w: ComputeConfig.Container: %w", backend.ErrUnreachable, err)
	}
	created, err := e.client.ContainerCreate(ctx, createOptions(options, req))
	if err != nil {
		return backend.Instance{}, classifyCreate(err)
	}

	e.neverHealthy.Store(created.ID, true)

	// From here on the container exists, so an error must not say otherwise.
	if err := e.start(ctx, created.ID); err != nil {
		if !isRefusal(err) || e.remove(ctx, created.ID) != nil {
			return backend.Instance{}, errors.New("start the container: " + err.Error())
		}
		return backend.Instance{}, err
	}
	id := e.instanceID(created.ID)
	found, err := e.containers(ctx, backend.Filter{IDs: []string{id}})
	switch {
	case err != nil:
		return backend.Instance{}, errors.New("read the new container: " + err.Error())
	case len(found) == 0:
		return backend.Instance{}, fmt.Errorf("container %s was removed as it started", id)
	}
	return e.instance(&found[0]), nil
}

// admit adds key to e.creating, unless it is taken or the engine is full.
func (e *engine) admit(ctx context.Context, key string) error {
	if e.cfg.MaxInstances > 0 {
		e.admission.Lock()
		defer e.admission.Unlock()
		// A create that ends during the listing is in this set or in the listing.
		keys := map[any]bool{}
		for k := range e.creating.Range {
			keys[k] = true
		}
		found, err := e.containers(ctx, backend.Filter{})
		for i := range found {
			keys[found[i].Labels[keyLabel]] = true
		}
		switch {
		case err != nil:
			return err
		case keys[key]:
			return fleetkit.ErrExists
		case len(keys) >= e.cfg.MaxInstances && e.zone == "":
			return fmt.Errorf("%w: MaxInstances is %d", backend.ErrQuota, e.cfg.MaxInstances)
		case len(keys) >= e.cfg.MaxInstances:
			return fmt.Errorf("%w: the engine has its MaxInstances of %d", backend.ErrNoCapacity, e.cfg.MaxInstances)
		}
	}
	if _, taken := e.creating.LoadOrStore(key, true); taken {
		return fleetkit.ErrExists
	}
	return nil
}

// List also starts the containers that were left between create and start,
// because a group may find them by listing and never repeat their launch.
func (e *engine) List(ctx context.Context, filter backend.Filter) ([]backend.Instance, error) {
	found, err := e.containers(ctx, filter)
	if err != nil {
		return nil, err
	}
	instances := make([]backend.Instance, len(found))
	for i := range found {
		instances[i] = e.instance(&found[i])
		if !isUnstarted(&found[i]) || !instances[i].HasTags(filter.Tags) {
			continue
		}
		if _, creating := e.creating.Load(found[i].Labels[keyLabel]); creating {
			continue
		}
		if err := e.finishCreate(ctx, found[i].ID); isRefusal(err) {
			instances[i].State, instances[i].Reason = backend.Stopped, err.Error()
		} else if err != nil {
			return nil, err
		}
	}
	return instances, nil
}

// finishCreate starts a container that has never run. It asks again first,
// since a listing may be older than a start and an exit.
func (e *engine) finishCreate(ctx context.Context, id string) error {
	now, err := e.client.ContainerInspect(ctx, id, client.ContainerInspectOptions{})
	if err != nil || now.Container.State == nil || !slices.Contains(unstartedStates, now.Container.State.Status) {
		return ignoreNotFound(classify(err))
	}
	return ignoreNotFound(e.start(ctx, id))
}

func (e *engine) Delete(ctx context.Context, id string) error {
	found, err := e.containers(ctx, backend.Filter{IDs: []string{id}})
	if err != nil || len(found) == 0 {
		return err
	}
	if found[0].State == container.StateRunning {
		_ = e.stop(ctx, found[0].ID) // if this fails, removal kills it
	}
	return e.remove(ctx, found[0].ID)
}

func (e *engine) start(ctx context.Context, id string) error {
	_, err := e.client.ContainerStart(ctx, id, client.ContainerStartOptions{})
	return classifyStart(err)
}

func (e *engine) stop(ctx context.Context, id string) error {
	_, err := e.client.ContainerStop(ctx, id, client.ContainerStopOptions{})
	return classify(err)
}

func (e *engine) remove(ctx context.Context, id string) error {
	defer e.neverHealthy.Delete(id)
	_, err := e.client.ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	if err != nil && strings.Contains(err.Error(), "already in progress") {
		return nil
	}
	return ignoreNotFound(classify(err))
}

// maxFilterIDs keeps a listing's URL short. More IDs are picked from a full one.
const maxFilterIDs = 50

var (
	containerID = regexp.MustCompile(`^[0-9a-f]{64}$`)
	// plainText means the same in the label filters of every engine.
	plainText = regexp.MustCompile(`^[A-Za-z0-9-]+$`)
)

// containers returns fleetkit's containers that have one of the filter's IDs,
// if it has any. They may lack some of its tags.
func (e *engine) containers(ctx context.Context, filter backend.Filter) ([]container.Summary, error) {
	query := client.Filters{}.Add("label", keyLabel)
	for key, value := range filter.Tags {
		if plainText.MatchString(key) && plainText.MatchString(value) {
			query.Add("label", tagPrefix+key+"="+value)
		}
	}
	ids := map[string]bool{}
	for _, id := range filter.IDs {
		if id, ok := strings.CutPrefix(id, e.instanceID("")); ok && containerID.MatchString(id) {
			ids[id] = true
		}
	}
	switch {
	case len(filter.IDs) > 0 && len(ids) == 0:
		return nil, nil
	case len(ids) > 0 && len(ids) <= maxFilterIDs:
		query["id"] = ids
	}
	listed, err := e.client.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: query})
	if err != nil {
		return nil, classify(err)
	}
	return slices.DeleteFunc(listed.Items, func(c container.Summary) bool { return !isOurs(&c) || len(ids) > 0 && !ids[c.ID] }), nil
}
