// Replay plays recorded demand against a scaling policy, and prints how much
// went unserved and how much capacity was wasted.
//
//	replay -trace FILE -boot 5m [-min N] [-max N] [-served PERCENT] [-timeline CSV] [-chart FILE] [DOCUMENT...]
//
// The trace is a CSV file of time and demand. The policy comes from AWS scaling
// documents, or with -served is the service-level policy. Without a trace it
// plays three days of synthetic demand, and without a policy it tracks 75%
// utilization.
package main

import (
	"bytes"
	"context"
	_ "embed"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
	_ "time/tzdata"

	"github.com/fleetkit/fleetkit/examples/internal/cli"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/scaling/replay"
	"github.com/fleetkit/fleetkit/scaling/replay/chart"
)

var (
	traceFile = flag.String("trace", "", "CSV `file` of time and demand (default: synthetic demand)")
	boot      = flag.Duration("boot", 5*time.Minute, "how long an instance takes to boot")
	minFlag   = flag.Int("min", 1, "least capacity; overrides the documents")
	maxFlag   = flag.Int("max", 100000, "most capacity; overrides the documents")
	served    = flag.Float64("served", 0, "use the service-level policy, to serve this `percent` of demand")
	sessions  = flag.Int("sessions", 1, "sessions per instance")
	price     = flag.Float64("price", 0, "price of one instance for an hour")
	timeline  = flag.String("timeline", "", "write a row per minute to this CSV `file`")
	chartFile = flag.String("chart", "", "draw a chart in this .png or .svg `file`")
	explain   = flag.Bool("explain", false, "print the reason for each change of capacity")

	column  = flag.String("column", "", "`header` of the trace's demand column, if it has several")
	zone    = flag.String("zone", "UTC", "time zone of the trace's times, if they name none")
	dates   = flag.String("dates", "", "day-first or month-first, if the trace's dates could be either")
	decimal = flag.String("decimal", "", "the trace's decimal `mark`, . or , if it could be either")
)

//go:embed synthetic.csv
var synthetic []byte

func main() { cli.Main(run) }

func run(context.Context) error {
	format := chart.Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(*chartFile), ".")))
	if err := format.Validate(); err != nil {
		return cli.BadInput("-chart %s: %w", *chartFile, err)
	}
	spec, err := readSpec(flag.Args())
	if err != nil {
		return err
	}
	trace, err := readTrace()
	if err != nil {
		return err
	}

	warnOfIdleSchedules(spec, trace)

	opts := replay.Options{Boot: *boot, SessionsPerInstance: *sessions, Price: *price}
	if *explain {
		opts.OnChange = func(at time.Time, _ scaling.Decision, reason string) {
			fmt.Println(at.Format("2006-01-02 15:04"), reason)
		}
	}
	result, err := replay.Run(spec, trace, opts)
	if err != nil {
		return err
	}
	report(result)

	if err := save(*timeline, result.WriteTimeline); err != nil {
		return err
	}
	return save(*chartFile, func(w io.Writer) error { return chart.Write(w, result, format) })
}

func readTrace() (replay.Trace, error) {
	if *traceFile == "" {
		fmt.Fprintln(os.Stderr, "no -trace: playing three days of synthetic demand")
		return replay.ReadTrace(bytes.NewReader(synthetic), replay.Format{})
	}
	location, err := time.LoadLocation(*zone)
	if err != nil {
		return replay.Trace{}, cli.BadInput("-zone: %w", err)
	}
	file, err := os.Open(*traceFile)
	if err != nil {
		return replay.Trace{}, cli.BadInput("%w", err)
	}
	defer func() { _ = file.Close() }()
	trace, err := replay.ReadTrace(file, replay.Format{Column: *column, TimeZone: location, Dates: replay.DateOrder(*dates), Decimal: *decimal})
	if err != nil {
		return replay.Trace{}, cli.BadInput("%s: %w", *traceFile, err)
	}
	return trace, nil
}

func report(r *replay.Result) {
	fmt.Printf("played     %d minutes from %s; the figures leave out the first %d\n", len(r.Minutes), r.Start.Format(time.RFC3339), r.Learning)
	fmt.Printf("unserved   %.4f%% of demand, in %d minutes\n", r.Unserved, r.ShortMinutes)
	fmt.Printf("waste      %.4f%% of demand, idle or booting\n", r.Waste)
	fmt.Printf("paid for   %.1f instance-hours\n", r.InstanceHours)
	if *price > 0 {
		fmt.Printf("cost       %.2f\n", r.Cost)
	}
	fmt.Printf("launches   %d, or %.0f a day\n", r.Launches, r.LaunchesPerDay)
}

// save writes a file, if one was asked for.
func save(name string, write func(io.Writer) error) error {
	if name == "" {
		return nil
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return os.WriteFile(name, content.Bytes(), 0o666)
}
