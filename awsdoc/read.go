package awsdoc

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/fleetkit/fleetkit/association"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/internal/document"
	"github.com/fleetkit/fleetkit/scaling"
)

// Specs is what a set of documents declares.
type Specs struct {
	// Associations and Groups are valid, and in the order of their documents.
	Associations []association.Spec
	Groups       []fleet.Spec
	// Commands holds the Command documents. An association that names one has its
	// Steps in place of a Document.
	Commands []Command
	// Scaling has a spec for each resource, in order of name. Its Resource is
	// the group's name or AWS's ResourceId, followed by a space and the dimension in lower case if the
	// documents scale several of one resource.
	//
	// A spec has only what its documents gave, and is refused when it is put
	// until the caller supplies the rest. Without a scalable target or the group, Max is zero
	// and ZeroMax is false; if no document names a resource, Resource is empty.
	Scaling []scaling.Spec
	// NotApplied lists the settings that have no effect on the specs. Show
	// them to whoever wrote the documents.
	NotApplied []Note
}

// Note is a setting that was understood but not applied.
type Note struct {
	// Source is the path of the file, or "document N" for the Nth reader.
	Source string
	Line   int
	// Field is a path in AWS's names, such as "Tags[1]".
	Field  string
	Reason string
}

// String returns the note as one line for people.
func (n Note) String() string {
	return fmt.Sprintf("%s:%d: %s is not applied: %s", n.Source, n.Line, n.Field, n.Reason)
}

// Read reads documents, each of at most 16 MiB and a million values. They are
// UTF-8, or UTF-16 with a byte-order mark.
//
// Bad input is a *fleetkit.FieldError whose Field is a path in AWS's names or,
// for bad syntax, a position. It also matches [errors.ErrUnsupported] for a
// feature that fleetkit lacks, and fleetkit.ErrLimit for input that is too large.
//
// Times are RFC 3339, in UTC if they have no zone, or seconds since 1970. The
// zeros, booleans and enumerations of a skeleton are settings, as in AWS.
func Read(documents ...io.Reader) (Specs, error) {
	r := newReader()
	for i, d := range documents {
		if err := r.read(fmt.Sprintf("document %d", i+1), d); err != nil {
			return Specs{}, err
		}
	}
	return r.finish()
}

// ReadFiles is [Read] for the named files.
func ReadFiles(paths ...string) (Specs, error) {
	r := newReader()
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return Specs{}, err
		}
		if err := errors.Join(r.read(path, file), file.Close()); err != nil {
			return Specs{}, err
		}
	}
	return r.finish()
}

type value = document.Value

// reader gathers what documents declare.
type reader struct {
	specs    Specs
	declared map[identity]declaration

	// The parts of scaling specs, which are joined once all are known.
	resources map[resourceKey]*resource
	alarms    []alarm
	unrelated []unrelatedAlarm
	position  int // of the latest scheduled action in its file

	groups map[string]groupDefaults
	// associations holds the document of each of specs.Associations.
	associations []*value
}

func newReader() *reader {
	return &reader{declared: map[identity]declaration{}, resources: map[resourceKey]*resource{}, groups: map[string]groupDefaults{}}
}

func (r *reader) read(name string, input io.Reader) error {
	values, err := document.Parse(name, input)
	if errors.Is(err, document.ErrTagged) {
		return fmt.Errorf("%w; if this is a CloudFormation template, %s", err, describeInstead)
	}
	r.position = 0
	for _, v := range values {
		for _, item := range v.Items() {
			r.document(item)
			if err := item.Err(); err != nil {
				return err
			}
		}
	}
	return err
}

func (r *reader) finish() (Specs, error) {
	if err := cmp.Or(r.joinCommands(), r.joinScaling()); err != nil {
		return Specs{}, err
	}
	return r.specs, nil
}
