package awsdoc

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/target"
)

const (
	// With these exit codes a script ends the document, as a success or a failure.
	exitAndSucceed = 168
	exitAndFail    = 169
	// maxExpansion bounds the text that parameters add to one document's steps.
	maxExpansion = 16 << 20
)

var (
	reference = regexp.MustCompile(`\{\{\s*([\w.-]+)\s*\}\}`)
	shellLine = regexp.MustCompile(`^#!.*\b(ba|da|k|z|a)?sh\b`)

	onFailure = map[string]association.Then{"": association.FailAndContinue, "exit": association.Abort, "successAndExit": association.Finish}
	onSuccess = map[string]association.Then{"": "", "exit": association.Finish}
	finally   = map[string]association.When{"": "", "false": "", "true": association.Always}
)

// Steps returns the document's steps for an association.Spec, given values for
// its parameters. One that is not given takes its default. A value that the
// document does not allow is a *fleetkit.FieldError that names the parameter.
//
// As in AWS, a value is written into a script as it is, so the shell interprets
// it, unless the parameter's interpolationType is ENV_VAR: the script then gets
// it in the variable SSM_name. A step that fails does not stop the next one
// unless its onFailure says so.
func (c Command) Steps(parameters map[string][]string) ([]association.Step, error) {
	if c.at == nil {
		return nil, fleetkit.Invalid("Command", "was not read from a document")
	}
	return c.expand(parameters, nil)
}

// expand is Steps for parameters that were read at a place, if that is not nil.
func (c Command) expand(parameters map[string][]string, at *value) ([]association.Step, error) {
	values, name, err := c.values(parameters)
	if err != nil && at != nil {
		return nil, at.Peek(name).Errorf("%w", err)
	} else if err != nil {
		return nil, fleetkit.Invalid("Parameters."+name, "%w", err)
	}

	x := expansion{parameters: c.parameters, values: values}
	var steps []association.Step
	for _, s := range c.steps {
		if s.equal == nil || x.text(s.equal[0], false) == x.text(s.equal[1], false) {
			steps = append(steps, x.step(s))
		}
	}
	all := c.at.Peek("mainSteps")
	switch {
	case x.added > maxExpansion:
		return nil, all.Errorf("%w: the parameters expand to over 16 MiB", fleetkit.ErrLimit)
	case x.err != nil:
		return nil, x.err
	case len(steps) == 0:
		return nil, all.Errorf("with these parameters, no step's precondition holds")
	}
	if err := (association.Spec{Name: "steps", Target: target.All(), Steps: steps}).Validate(); err != nil {
		return nil, all.Errorf("%w", err)
	}
	return steps, nil
}

// values returns those of every parameter, or the name of one that is wrong.
func (c Command) values(given map[string][]string) (values map[string][]string, name string, err error) {
	declared := slices.Sorted(maps.Keys(c.parameters))
	for _, name := range slices.Sorted(maps.Keys(given)) {
		p, ok := c.parameters[name]
		if !ok {
			return nil, name, fmt.Errorf("is not a parameter of %s, which has %.400s", c.Name, fmt.Sprint(declared))
		}
		if err := p.check(given[name]); err != nil {
			return nil, name, err
		}
	}
	values = map[string][]string{}
	for _, name := range declared {
		list, ok := given[name]
		if !ok && c.parameters[name].required {
			return nil, name, fmt.Errorf("is missing, and %s has no default for it", c.Name)
		} else if !ok {
			list = c.parameters[name].fallback
		}
		values[name] = list
	}
	return values, "", nil
}

// expansion writes parameters into steps, and keeps the first error.
type expansion struct {
	parameters map[string]parameter
	values     map[string][]string
	added      int
	err        error
}

func (x *expansion) fail(v *value, format string, args ...any) {
	if x.err == nil {
		x.err = v.Errorf(format, args...)
	}
}

func (x *expansion) step(s commandStep) association.Step {
	step := association.Step{
		Name:      s.name,
		Run:       backend.Shell(x.script(s.inputs.Peek("runCommand"))...),
		OnFailure: choose(x, s.inputs.Peek("onFailure"), onFailure),
		OnSuccess: choose(x, s.inputs.Peek("onSuccess"), onSuccess),
		OnExit:    map[int]association.Then{exitAndSucceed: association.Finish, exitAndFail: association.Abort},
	}
	if s.last {
		step.When = choose(x, s.inputs.Peek("finallyStep"), finally)
	}
	if directory := x.input(s.inputs.Peek("workingDirectory"), false); directory != "" {
		step.Run.Parameters["workingDirectory"] = []string{directory}
	}
	timeout := s.inputs.Peek("timeoutSeconds")
	if text := strings.TrimSpace(x.input(timeout, false)); text != "" {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > maxTimeoutSeconds {
			x.fail(timeout, "%.40q is not a whole number from 1 to %d", text, maxTimeoutSeconds)
		}
		step.Timeout = time.Duration(n) * time.Second
	}
	return step
}

func choose[T any](x *expansion, v *value, choices map[string]T) (choice T) {
	text := strings.TrimSpace(x.input(v, false))
	for name, choice := range choices {
		if strings.EqualFold(name, text) {
			return choice
		}
	}
	x.fail(v, "%.80q is not one of %s", text, strings.Join(slices.Sorted(maps.Keys(choices))[1:], ", "))
	return choice
}

// script returns the lines of a runCommand. One that only refers to a list
// becomes the list's items.
func (x *expansion) script(v *value) (lines []string) {
	for _, line := range v.Items() {
		whole := reference.FindStringSubmatch(line.Text())
		if whole == nil || whole[0] != line.Text() || x.parameters[whole[1]].kind != "StringList" {
			lines = append(lines, x.input(line, true))
			continue
		}
		for _, item := range x.values[whole[1]] {
			if x.added > maxExpansion {
				return nil
			}
			lines = append(lines, x.local(line, x.add(item)))
		}
	}
	if len(lines) == 0 { // An optional list of commands that was left empty does nothing.
		lines = []string{""}
	}
	return x.withVariables(v, lines)
}

// withVariables sets the parameters that go in the environment, after any #! line.
func (x *expansion) withVariables(v *value, lines []string) []string {
	var exports []string
	for _, name := range slices.Sorted(maps.Keys(x.parameters)) {
		if x.parameters[name].inEnvironment {
			text := x.local(v, x.add(x.values[name][0]))
			exports = append(exports, fmt.Sprintf("export SSM_%s='%s'", name, strings.ReplaceAll(text, "'", `'\''`)))
		}
	}
	if len(exports) == 0 || !strings.HasPrefix(lines[0], "#!") {
		return append(exports, lines...)
	}
	first := strings.SplitN(lines[0], "\n", 2)
	if !shellLine.MatchString(first[0]) {
		x.fail(v, "%w: interpolationType ENV_VAR needs a script for a shell, and this is for %.80q", errors.ErrUnsupported, first[0])
	}
	return slices.Concat(first[:1], exports, first[1:], lines[1:])
}

func (x *expansion) input(v *value, inScript bool) string {
	return x.local(v, x.text(v.Text(), inScript))
}

// local returns text, and fails if AWS would fetch a part of it from Parameter Store.
func (x *expansion) local(v *value, text string) string {
	if stored := storedParameter.FindString(text); stored != "" {
		x.fail(v, "%w: %q refers to Parameter Store", errors.ErrUnsupported, stored+"}}")
	}
	return text
}

// text replaces the references to parameters, in one pass so that a value is not
// expanded again. Other text in braces, such as a Go template, stays.
func (x *expansion) text(template string, inScript bool) string {
	return reference.ReplaceAllStringFunc(template, func(match string) string {
		name := strings.Trim(match, "{} \t\r\n\f")
		switch p, ok := x.parameters[name]; {
		case !ok || x.added > maxExpansion:
			return match
		case p.inEnvironment && inScript:
			return "${SSM_" + name + "}"
		default:
			return x.add(p.text(x.values[name]))
		}
	})
}

// add counts text toward the limit, past which it returns nothing.
func (x *expansion) add(text string) string {
	x.added += len(text) + 1
	if x.added > maxExpansion {
		return ""
	}
	return text
}
