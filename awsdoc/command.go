package awsdoc

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/internal/document"
)

const shellPlugin = "aws:runShellScript"

// Command is a Systems Manager Command document of schema 2.0 or 2.2, as it runs
// on Linux: steps whose precondition names another platform are left out.
type Command struct {
	// Name is the one that get-document or create-document gave, or else the
	// file's, without its extension.
	Name string

	at *value
	// named says that Name is not the file's.
	named      bool
	parameters map[string]parameter
	steps      []commandStep
}

// commandStep is a step whose values may refer to parameters.
type commandStep struct {
	name string
	// equal, if not nil, holds two values that must be the same for it to run.
	equal  []string
	inputs *value
	// last says that no step follows it in the document, for any platform.
	last bool
}

func (r *reader) bareCommand(v *value) { r.command(v, fileStem(v), false) }

// namedCommand reads the input of CreateDocument, or the output of GetDocument.
func (r *reader) namedCommand(v *value) {
	name, content := v.Get("Name").Required().Text(), v.Get("Content").Required()
	if kind := v.Get("DocumentType"); !kind.Blank() && kind.Text() != "Command" {
		kind.Fail("%w: only Command documents are read, and this is of the type %.40q", errors.ErrUnsupported, kind.Text())
	}
	refuse(v, "Attachments", "AttachmentsContent", "Requires")
	r.awsOnly(v, "Tags", "TargetType")
	v.Skip("DocumentFormat", "DocumentVersion", "VersionName", "DisplayName", "CreatedDate", "Status", "StatusInformation",
		"ReviewStatus", "ResponseMetadata")
	text := content.Text()
	if v.Err() != nil {
		return
	}
	values, err := document.Parse(v.Source()+" (Content)", strings.NewReader(text))
	for _, inner := range values {
		r.command(inner, name, true)
		err = cmp.Or(err, inner.Err())
	}
	if err != nil {
		content.Fail("%w", err)
	}
}

func (r *reader) command(v *value, name string, named bool) {
	if version := v.Peek("schemaVersion"); !version.Blank() && version.Text() != "2.2" && version.Text() != "2.0" {
		version.Fail("%w: only Command documents of schema 2.2 or 2.0 are read, and this is %.20q", errors.ErrUnsupported, version.Text())
		return
	}
	v.Get("schemaVersion").Required()
	v.Skip("description")
	refuse(v, "files", "runtimeConfig")
	c := Command{Name: name, at: v, named: named, parameters: map[string]parameter{}}
	for _, field := range v.Get("parameters").Fields() {
		c.parameters[field.Key()] = readParameter(field)
	}

	steps, names := v.Get("mainSteps").Required().Items(), map[string]string{}
	for i, step := range steps {
		names = put(names, step.Get("name"), step.Get("action").Required())
		if s, onLinux := r.commandStep(step, i == len(steps)-1); onLinux {
			c.steps = append(c.steps, s)
		}
	}
	if len(steps) > 0 && len(c.steps) == 0 {
		v.Get("mainSteps").Fail("%w: every step is for a platform other than Linux", errors.ErrUnsupported)
	}
	if !named || r.first(v, identity{kind: "Command document", name: name}, v.JSON()) {
		r.specs.Commands = append(r.specs.Commands, c)
	}
}

func (r *reader) commandStep(v *value, last bool) (step commandStep, onLinux bool) {
	step = commandStep{name: v.Get("name").Text(), inputs: v.Get("inputs").Only(), last: last}
	v.Skip("description")
	for _, name := range []string{"onFailure", "timeoutSeconds", "maxAttempts", "settings"} {
		if field := v.Get(name); !field.Blank() {
			r.note(field, "a Command document has no such setting outside a step's inputs")
		}
	}

	if precondition := v.Get("precondition"); !precondition.Blank() {
		operands := precondition.Get("StringEquals").Required()
		step.equal = operands.Texts()
		if len(step.equal) != 2 {
			operands.Fail("takes two values, not %d", len(step.equal))
			return step, true
		}
		if i := slices.Index(step.equal, "platformType"); i >= 0 {
			if !document.OneOf(operands.Items()[1-i], map[string]bool{"Linux": true, "Windows": false, "MacOS": false}) {
				r.note(v, "the step "+step.name+" is for "+step.equal[1-i]+", and nodes are taken to run Linux")
				return step, false
			}
			step.equal = nil
		} else if !slices.ContainsFunc(step.equal, reference.MatchString) {
			operands.Fail("must compare platformType or a parameter")
		}
	}

	if action := v.Get("action"); !action.Blank() && action.Text() != shellPlugin {
		action.Fail("%w: fleetkit lacks the plugin %.80s; only %s runs", errors.ErrUnsupported, action.Text(), shellPlugin)
	}
	step.inputs.Get("runCommand").Required().Texts()
	step.inputs.Skip("id")
	for _, name := range []string{"workingDirectory", "timeoutSeconds", "onFailure", "onSuccess", "finallyStep"} {
		step.inputs.Get(name).Text()
	}
	if finally := step.inputs.Get("finallyStep"); !last && strings.EqualFold(finally.Text(), "true") {
		r.note(finally, "only the last step can be a finallyStep")
	}
	return step, true
}

// joinCommands gives each association the steps of the Command document that it
// names. A lone document with no name of its own is the one, if they name only one.
func (r *reader) joinCommands() error {
	commands := r.specs.Commands
	wanted := map[string]bool{}
	for _, spec := range r.specs.Associations {
		if spec.Document.Name != backend.ShellScript && spec.Document.Kind == "" {
			wanted[path.Base(spec.Document.Name)] = true
		}
	}
	if len(commands) == 1 && !commands[0].named && len(wanted) == 1 {
		for name := range wanted {
			commands[0].Name = name
		}
	}

	byName := map[string]Command{}
	for _, c := range commands {
		if earlier, repeated := byName[c.Name]; repeated && wanted[c.Name] {
			return c.at.Errorf("the Command document %.200q is also at %s:%d", c.Name, earlier.at.Source(), earlier.at.Line())
		}
		byName[c.Name] = c
		if len(r.specs.Associations) > 0 && !wanted[c.Name] {
			r.note(c.at.Peek("mainSteps"), "no association names the document "+c.Name+"; name its file after it")
		}
	}
	for i, at := range r.associations {
		spec := &r.specs.Associations[i]
		c, ok := byName[path.Base(spec.Document.Name)]
		if !ok || !wanted[c.Name] {
			continue
		}
		steps, err := c.expand(spec.Document.Parameters, at.Peek("Parameters"))
		if err != nil {
			return err
		}
		if spec.Document.Version != "" {
			r.note(at.Peek("DocumentVersion"), "the document that was given is used")
		}
		spec.Document, spec.Steps = backend.Document{}, steps
	}
	return nil
}
