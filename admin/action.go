package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit"
)

const maxBody = 16 << 10

// action is something that an operator can do.
type action struct {
	Title string
	// Effect says what it will do. Each $parameter in it is required.
	Effect string
	// Fields are the parameters that the confirmation asks for.
	Fields []field
	// Destructive marks one that can end somebody's work.
	Destructive bool

	subject string // the page to return to
	do      func(*request) error
}

type field struct {
	Name, Label string
	// Type is that of an HTML input, unless there are Choices.
	Type     string
	Choices  []string
	Required bool
}

var actions = func() map[string]action {
	all := map[string]action{}
	for subject, own := range map[string]map[string]action{"group": groupActions, "association": associationActions} {
		for name, a := range own {
			a.subject = subject
			all[name] = a
		}
	}
	return all
}()

// confirmation is the page that asks before an action.
type confirmation struct {
	action
	// Hidden holds the parameters that say what it acts on.
	Hidden       map[string]string
	Back, Failed string
}

func (r *request) confirmation(a action) (c confirmation, err error) {
	c = confirmation{action: a, Hidden: map[string]string{}, Back: link(a.subject, "name", r.name())}
	c.Effect = os.Expand(a.Effect, func(name string) string {
		c.Hidden[name] = r.Params.Get(name)
		if c.Hidden[name] == "" {
			err = fleetkit.Invalid(name, "is required")
		}
		return c.Hidden[name]
	})
	return c, err
}

// confirm shows what an action will do and, if it was tried, why it failed.
func (r *request) confirm(w http.ResponseWriter, a action, failed error) error {
	c, err := r.confirmation(a)
	if err != nil {
		return err
	}
	if failed == nil {
		return r.render(w, http.StatusOK, "confirm", c)
	}
	c.Failed = failed.Error()
	return r.render(w, statusOf(failed), "confirm", c)
}

func (r *request) act(w http.ResponseWriter, hr *http.Request, a action) error {
	hr.Body = http.MaxBytesReader(w, hr.Body, maxBody)
	if err := r.readBody(hr); err != nil {
		return &fleetkit.FieldError{Field: "body", Err: err}
	}
	c, err := r.confirmation(a)
	if err != nil {
		return err
	}
	if err = r.checkParams(c); err == nil {
		err = a.do(r)
	}
	switch {
	case r.json && err != nil:
		return err
	case r.json:
		return r.render(w, http.StatusOK, "", struct{ Done, Actor string }{r.Page, r.Actor})
	case err != nil:
		return r.confirm(w, a, err)
	}
	// http.Redirect would resolve the address against a path that may have lost its prefix.
	w.Header().Set("Location", link(a.subject, "name", r.name(), "done", r.Page))
	w.WriteHeader(http.StatusSeeOther)
	return nil
}

// Done returns the title of the action that led to this page, if one did.
func (r *request) Done() string { return actions[r.Params.Get("done")].Title }

// readBody adds a form, or the members of a JSON object, to the parameters.
func (r *request) readBody(hr *http.Request) error {
	if contentType, _, _ := mime.ParseMediaType(hr.Header.Get("Content-Type")); contentType != "application/json" {
		err := hr.ParseForm()
		r.Params = hr.Form
		return err
	}
	var members map[string]any
	decoder := json.NewDecoder(hr.Body)
	decoder.UseNumber()
	if err := decoder.Decode(&members); err != nil {
		return err
	}
	for name, value := range members {
		switch value.(type) {
		case string, json.Number, bool:
			r.Params.Set(name, fmt.Sprint(value))
		default:
			return fmt.Errorf("%q must be a string, a number or a boolean", name)
		}
	}
	return nil
}

// checkParams refuses a parameter that is missing, misspelt or of the wrong kind.
func (r *request) checkParams(c confirmation) error {
	for name, values := range r.Params {
		if len(slices.Compact(slices.Clone(values))) > 1 {
			return fleetkit.Invalid(name, "is given more than once")
		}
		if c.Hidden[name] == "" && !slices.ContainsFunc(c.Fields, func(f field) bool { return f.Name == name }) {
			return fleetkit.Invalid(name, "is not a parameter of %s", r.Page)
		}
	}
	for _, f := range c.Fields {
		switch value := r.Params.Get(f.Name); {
		case value == "" && f.Required:
			return fleetkit.Invalid(f.Name, "is required")
		case f.Type == "checkbox" && !slices.Contains([]string{"", "true", "false"}, value):
			return fleetkit.Invalid(f.Name, "%q is not true or false", value)
		}
	}
	return nil
}

func (r *request) checked(name string) bool { return r.Params.Get(name) == "true" }

// number returns a parameter that is a whole number and not negative.
func (r *request) number(name string, otherwise int) (int, error) {
	if r.Params.Get(name) == "" {
		return otherwise, nil
	}
	n, err := strconv.ParseUint(r.Params.Get(name), 10, 31)
	if err != nil {
		return 0, fleetkit.Invalid(name, "%q is not a whole number from 0: %w", r.Params.Get(name), errors.Unwrap(err))
	}
	return int(n), nil
}

func (r *request) duration(name string, otherwise time.Duration) (time.Duration, error) {
	if r.Params.Get(name) == "" {
		return otherwise, nil
	}
	d, err := time.ParseDuration(strings.TrimSpace(r.Params.Get(name)))
	if err != nil || d < time.Second {
		return 0, fleetkit.Invalid(name, "%q is not a length of time such as 90m or 2h", r.Params.Get(name))
	}
	return d, nil
}
