package cli

import (
	"fmt"
	"os"

	"github.com/fleetkit/fleetkit/awsdoc"
)

// StateDir returns the directory that a flag names or, if it is empty, a
// temporary one, which cleanUp removes.
func StateDir(flag string) (dir string, cleanUp func(), err error) {
	if flag != "" {
		return flag, func() {}, nil
	}
	dir, err = os.MkdirTemp("", "fleetkit-")
	return dir, func() { _ = os.RemoveAll(dir) }, err
}

// ReadOne reads an AWS document that must hold a single spec, of the kind that
// pick returns. It prints the settings that are not applied.
func ReadOne[T any](path, kind string, pick func(awsdoc.Specs) []T) (spec T, err error) {
	specs, err := awsdoc.ReadFiles(path)
	if err != nil {
		return spec, err
	}
	picked := pick(specs)
	if len(picked) != 1 || len(specs.Associations)+len(specs.Groups)+len(specs.Scaling) != 1 {
		return spec, fmt.Errorf("%s must hold one %s and nothing else; it has %d", path, kind, len(picked))
	}
	for _, note := range specs.NotApplied {
		fmt.Fprintln(os.Stderr, note)
	}
	return picked[0], nil
}
