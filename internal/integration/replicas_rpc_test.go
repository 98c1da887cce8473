//go:build unix

package integration_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"

	"github.com/fleetkit/fleetkit/backend"
)

// The test and its replicas call each other with JSON over loopback HTTP. A
// call's context ends when its caller dies.

// wireErrors keep their identity across a call.
var wireErrors = []error{backend.ErrNoCapacity, backend.ErrNotFound}

type wireReply[T any] struct {
	Value T
	Error string
	Is    int // an index into wireErrors, or -1
}

type none struct{}

var wireClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}

// serveCall answers one method. fn is told the caller's process ID.
func serveCall[In, Out any](mux *http.ServeMux, method string, fn func(ctx context.Context, caller int, in In) (Out, error)) {
	mux.HandleFunc("POST /"+method, func(w http.ResponseWriter, r *http.Request) {
		var (
			in    In
			reply wireReply[Out]
		)
		err := json.NewDecoder(r.Body).Decode(&in)
		if err == nil {
			caller, _ := strconv.Atoi(r.Header.Get("Caller"))
			reply.Value, err = fn(r.Context(), caller, in)
		}
		if err != nil {
			reply.Error, reply.Is = err.Error(), slices.IndexFunc(wireErrors, func(e error) bool { return errors.Is(err, e) })
		}
		_ = json.NewEncoder(w).Encode(reply) // the caller may be dead
	})
}

func call[Out any](ctx context.Context, url, method string, in any) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/"+method, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	req.Header.Set("Caller", strconv.Itoa(os.Getpid()))
	resp, err := wireClient.Do(req)
	if err != nil {
		return out, err
	}
	defer func() { _ = resp.Body.Close() }()
	var reply wireReply[Out]
	switch err := json.NewDecoder(resp.Body).Decode(&reply); {
	case err != nil || reply.Error == "":
		return reply.Value, err
	case reply.Is >= 0:
		return out, fmt.Errorf("%w: %s", wireErrors[reply.Is], reply.Error)
	default:
		return out, errors.New(reply.Error)
	}
}

// remoteWorld is a replica's backends: the URL of the test's [witness].
type remoteWorld string

var _ backend.Resumer = remoteWorld("")

func (w remoteWorld) Launch(ctx context.Context, req backend.LaunchRequest) (backend.LaunchResult, error) {
	return call[backend.LaunchResult](ctx, string(w), "launch", req)
}

func (w remoteWorld) List(ctx context.Context, filter backend.Filter) ([]backend.Instance, error) {
	return call[[]backend.Instance](ctx, string(w), "list", filter)
}

func (w remoteWorld) Terminate(ctx context.Context, ids []string) error {
	return w.do(ctx, "terminate", ids)
}

func (w remoteWorld) Traits() backend.Traits { return providerTraits }

func (w remoteWorld) Inventory(ctx context.Context) (backend.Listing, error) {
	return call[backend.Listing](ctx, string(w), "inventory", none{})
}

func (w remoteWorld) Execute(context.Context, backend.Command) (backend.Result, error) {
	return backend.Result{}, fmt.Errorf("%w: a manager must use Resume", backend.ErrPermanent)
}

func (w remoteWorld) Resume(ctx context.Context, cmd backend.Command) (backend.Result, error) {
	return call[backend.Result](ctx, string(w), "resume", cmd)
}

func (w remoteWorld) Interrupt(ctx context.Context, cmd backend.Command) error {
	return w.do(ctx, "interrupt", cmd)
}

func (w remoteWorld) Forget(ctx context.Context, cmd backend.Command) error {
	return w.do(ctx, "forget", cmd)
}

func (w remoteWorld) do(ctx context.Context, method string, in any) error {
	_, err := call[none](ctx, string(w), method, in)
	return err
}
