// Package cli gives the examples their input, signal handling and exit codes: 0 for
// success, 1 for a failed operation and 2 for bad input.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/fleetkit/fleetkit"
)

// Main parses the flags, calls run, reports its error and exits. The first
// Ctrl-C or SIGTERM ends ctx, so that run can clean up; a second ends the program.
func Main(run func(ctx context.Context) error) {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	err := run(ctx)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", filepath.Base(os.Args[0]), err)
	}
	os.Exit(ExitCode(err))
}

// ExitCode is 2 for an error that wraps [fleetkit.ErrInvalid] or came from
// [BadInput], 1 for any other, and 0 for nil.
func ExitCode(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, fleetkit.ErrInvalid):
		return 2
	default:
		return 1
	}
}

// BadInput is [fmt.Errorf] for a mistake in the arguments or in a file.
func BadInput(format string, args ...any) error { return badInput{fmt.Errorf(format, args...)} }

type badInput struct{ error }

func (e badInput) Unwrap() []error { return []error{fleetkit.ErrInvalid, e.error} }
