// Package rows is the command line that the benchmark tables share.
package rows

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"runtime/pprof"
	"slices"
	"strings"
)

// rowVariable names the one row that a child process is to run.
const rowVariable = "FLEETKIT_ROW"

// Main runs the rows whose names begin with an argument, or all of them, and
// returns the exit status: 1 if a row fails, and 2 for bad arguments. Unless they
// are profiled, each has a process of its own, and so inherits no other's memory.
func Main[R fmt.Stringer](table []R, mostShrink int, run func(ctx context.Context, row R, shrink int) error) (status int) {
	log.SetFlags(0)
	shrink := flag.Int("shrink", 1, fmt.Sprintf("divide the work by `n`, up to %d; the targets are meant for 1", mostShrink))
	profile := flag.String("cpuprofile", "", "write a CPU profile to `file`")
	flag.Parse()
	rows, err := pick(table, flag.Args())
	if name, isChild := os.LookupEnv(rowVariable); isChild {
		rows = slices.DeleteFunc(rows, func(r R) bool { return r.String() != name })
	}
	if len(rows) > 1 && *profile == "" {
		run = runAsChild
	}
	if *shrink < 1 || *shrink > mostShrink {
		err = fmt.Errorf("-shrink must be from 1 to %d", mostShrink)
	}
	if err == nil && *profile != "" {
		err = startProfile(*profile)
		defer pprof.StopCPUProfile()
	}
	if err != nil {
		log.Print(err)
		return 2
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	for _, r := range rows {
		if ctx.Err() != nil {
			return 1
		}
		if err := run(ctx, r, *shrink); err != nil {
			log.Printf("%s: %v", r, err)
			status = 1
		}
	}
	return status
}

func runAsChild[R fmt.Stringer](ctx context.Context, row R, _ int) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	child := exec.CommandContext(ctx, self, os.Args[1:]...)
	child.Env, child.Stdout, child.Stderr = append(os.Environ(), rowVariable+"="+row.String()), os.Stdout, os.Stderr
	child.Cancel = func() error { return child.Process.Signal(os.Interrupt) } // so that it stops its servers
	return child.Run()
}

func pick[R fmt.Stringer](table []R, prefixes []string) (rows []R, err error) {
	if len(prefixes) == 0 {
		return table, nil
	}
	for _, prefix := range prefixes {
		picked := slices.DeleteFunc(slices.Clone(table), func(r R) bool { return !strings.HasPrefix(r.String(), prefix) })
		if len(picked) == 0 {
			return nil, fmt.Errorf("no row %q; the rows are %v", prefix, table)
		}
		rows = append(rows, picked...)
	}
	return rows, nil
}

func startProfile(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return pprof.StartCPUProfile(file)
}
