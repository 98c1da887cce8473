package admin

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"html/template"
	"net/http"
	"sync"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/fleet"
)

//go:embed templates assets
var files embed.FS

var assetTypes = map[string]string{
	"style.css": "text/css; charset=utf-8",
	"live.js":   "text/javascript; charset=utf-8",
	"icon.svg":  "image/svg+xml",
}

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(templateFuncs).ParseFS(files, "templates/*.html"))
})

// view is what a template is given.
type view struct {
	*request
	Data any
}

// With returns the view of another value, for a template that is part of a page.
func (v view) With(data any) view { return view{v.request, data} }

func serveAsset(w http.ResponseWriter, name string) error {
	content, err := files.ReadFile("assets/" + name)
	if err == nil {
		w.Header().Set("Cache-Control", "private, max-age=300")
		send(w, http.StatusOK, assetTypes[name], content)
	}
	return err
}

// render sends data as JSON or through a template. After an error nothing has
// been sent.
func (r *request) render(w http.ResponseWriter, status int, name string, data any) (err error) {
	var body bytes.Buffer
	contentType := "text/html; charset=utf-8"
	if r.json {
		contentType, err = "application/json", json.NewEncoder(&body).Encode(data)
	} else {
		err = templates().ExecuteTemplate(&body, name+".html", view{r, data})
	}
	if err == nil {
		send(w, status, contentType, body.Bytes())
	}
	return err
}

func send(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write(body) // Only the client's going away fails it.
}

// failure is an error as it is sent.
type failure struct {
	Error string
	// Field names the parameter at fault, if one is.
	Field string `json:",omitzero"`
}

func (r *request) fail(w http.ResponseWriter, err error) {
	f := failure{Error: err.Error()}
	if bad, ok := errors.AsType[*fleetkit.FieldError](err); ok {
		f.Field = bad.Field
	}
	if r.render(w, statusOf(err), "error", f) != nil {
		http.Error(w, f.Error, statusOf(err))
	}
}

func statusOf(err error) int {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case errors.Is(err, errForbidden):
		return http.StatusForbidden
	case errors.Is(err, errMethod):
		return http.StatusMethodNotAllowed
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, fleetkit.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, fleetkit.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, fleetkit.ErrPruned):
		return http.StatusGone
	case errors.Is(err, fleetkit.ErrConflict), errors.Is(err, fleet.ErrBusy), errors.Is(err, fleetkit.ErrUnconfirmed):
		return http.StatusConflict
	default:
		return http.StatusInternalServerError
	}
}
