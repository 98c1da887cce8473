package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/benbjohnson/clock"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/scaling"
)

// Handler serves the operator's page. Only Authorize is required: a manager that
// is nil is left out.
type Handler struct {
	Groups       *fleet.Manager
	Associations *association.Manager
	Scaler       *scaling.Scaler

	// Authorize is asked about every request. It returns who is making it, which
	// is recorded with each action, or an error, which is shown with status 403.
	// Without it nothing is served. [Loopback] suits local use.
	Authorize func(r *http.Request, access Access) (actor string, err error)

	// Clock is the managers' clock. It defaults to the real one.
	Clock clock.Clock
}

const contentSecurityPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

var (
	errForbidden = errors.New("forbidden")
	errMethod    = errors.New("method not allowed")
	crossOrigin  http.CrossOriginProtection
)

// request is one request, once it is authorized.
type request struct {
	Handler
	ctx context.Context
	// Page names the page or action. Links are relative, so that no page needs to
	// know the prefix.
	Page   string
	Params url.Values
	Actor  string
	Now    time.Time
	json   bool
}

// pages maps the name of each page, and of its template, to what loads its data.
var pages = map[string]func(*request) (any, error){
	"overview":     page((*request).overview),
	"groups":       page((*request).groups),
	"associations": page((*request).associations),
	"scalers":      page((*request).scalers),
	"group":        page((*request).group),
	"scaler":       page((*request).scaler),
	"association":  page((*request).association),
	"node":         page((*request).node),
}

func page[T any](load func(*request) (T, error)) func(*request) (any, error) {
	return func(r *request) (any, error) { return load(r) }
}

// ServeHTTP implements [http.Handler].
func (h Handler) ServeHTTP(w http.ResponseWriter, hr *http.Request) {
	w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-store")

	dir, name := path.Split(strings.TrimPrefix(hr.URL.Path, hr.Pattern))
	r := &request{Handler: h, Page: name, Params: hr.URL.Query(), Now: time.Now(), json: path.Base(dir) == "api"}
	if r.Page == "" {
		r.Page = "overview"
	}
	if h.Clock != nil {
		r.Now = h.Clock.Now()
	}
	if err := r.authorize(hr); err != nil {
		r.fail(w, err)
	} else if err := r.route(w, hr); err != nil {
		r.fail(w, err)
	}
}

func (r *request) authorize(hr *http.Request) (err error) {
	access := Act
	if hr.Method == http.MethodGet || hr.Method == http.MethodHead {
		access = Read
	}
	if r.Authorize == nil {
		return errors.New("admin.Handler.Authorize is required; admin.Loopback suits local use")
	}
	if err = crossOrigin.Check(hr); err == nil {
		r.Actor, err = r.Authorize(hr, access)
	}
	if err != nil {
		return fmt.Errorf("%w: %s", errForbidden, err.Error())
	}
	if access == Act && r.Actor == "" {
		return errors.New("admin.Handler.Authorize returned no actor to record the action under")
	}
	r.ctx = fleetkit.WithActor(hr.Context(), r.Actor)
	return nil
}

func (r *request) route(w http.ResponseWriter, hr *http.Request) error {
	load, isPage := pages[r.Page]
	action, isAction := actions[r.Page]
	isAsset, reads := assetTypes[r.Page] != "", hr.Method == http.MethodGet || hr.Method == http.MethodHead
	switch {
	case isAction && hr.Method == http.MethodPost:
		return r.act(w, hr, action)
	case isAction && reads && !r.json:
		return r.confirm(w, action, nil)
	case isAction:
		w.Header().Set("Allow", http.MethodPost)
		return fmt.Errorf("%w: an action is a POST", errMethod)
	case !isPage && !isAsset:
		return fmt.Errorf("page %q: %w", r.Page, fleetkit.ErrNotFound)
	case !reads:
		w.Header().Set("Allow", "GET, HEAD")
		return fmt.Errorf("%w: a page is read with GET", errMethod)
	case isAsset:
		return serveAsset(w, r.Page)
	}
	data, err := load(r)
	if err != nil {
		return err
	}
	return r.render(w, http.StatusOK, r.Page, data)
}

func (r *request) name() string            { return r.Params.Get("name") }
func (r *request) cursor() fleetkit.Cursor { return fleetkit.Cursor(r.Params.Get("cursor")) }

// absent is the error for a manager that the host did not give.
func absent(manager string) error {
	return fmt.Errorf("%w: this host has no %s", fleetkit.ErrNotFound, manager)
}
