// Replay plays a job log or a curve of demand against a scaling policy, and prints
// how long jobs waited or how much went unserved, and how much capacity was wasted.
//
//	replay -trace JOBS -boot 2m [-single-use] [-served PERCENT -within 10s] [-spare N] ...
//	replay -trace FILE -boot 5m [-min N] [-max N] [-served PERCENT] [-timeline CSV] [-chart FILE] [DOCUMENT...]
//
// A job log is a CSV file such as start,seconds. A curve is one such as
// time,demand, or an export from CloudWatch or Prometheus. The policy comes from
// AWS scaling documents, or is the service-level policy with -served, or a buffer
// with -spare. With both flags, the two are played apart and compared. Without a
// trace it plays three days of synthetic demand, and without a policy it tracks
// 75% utilization.
package main

import (
	"bytes"
	"context"
	_ "embed"
	"flag"
	"fmt"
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
	traceFile = flag.String("trace", "", "`file` of jobs, or of time and demand (default: synthetic demand)")
	boot      = flag.Duration("boot", 5*time.Minute, "how long an instance takes to boot")
	singleUse = flag.Bool("single-use", false, "an instance ends with its job")
	minFlag   = flag.Int("min", 1, "least capacity; overrides the documents")
	maxFlag   = flag.Int("max", 100000, "most capacity; overrides the documents")
	served    = flag.Float64("served", 0, "use the service-level policy, to serve this `percent` of demand")
	within    = flag.Duration("within", 0, "the longest wait that is not late, and with -served the goal's (for a job log)")
	spare     = flag.Int("spare", 0, "use a buffer of this many spare sessions")
	sessions  = flag.Int("sessions", 1, "sessions per instance")
	fullLoad  = flag.Float64("full-load", 0, "the load that fills an instance, if the trace is a metric's total (default: 100 for a percentage, else the target)")
	price     = flag.Float64("price", 0, "price of one instance for an hour")
	timeline  = flag.String("timeline", "", "write the pool's state over time to this CSV `file`")
	chartFile = flag.String("chart", "", "draw a chart in this .png or .svg `file`")
	explain   = flag.Bool("explain", false, "print the reason for each change of capacity")

	column     = flag.String("column", "", "`header` or statistic that holds the demand, if the trace has several")
	series     = flag.String("series", "", "`name` or label of the series to play, if the trace has several")
	sum        = flag.Bool("sum", false, "add up the trace's series")
	scale      = flag.Float64("scale", 1, "multiply the trace's demand by this")
	timeColumn = flag.String("time", "", "`header` of a curve's time column, if it has several")
	start      = flag.String("start", "", "`header` of the column that says when a job asked to start")
	end        = flag.String("end", "", "`header` of the column that says when a job ended")
	length     = flag.String("length", "", "`header` of the column that says how long a job ran")
	zone       = flag.String("zone", "UTC", "time zone of the trace's times, if they name none")
	dates      = flag.String("dates", "", "day-first or month-first, if the trace's dates could be either")
	decimal    = flag.String("decimal", "", "the trace's decimal `mark`, . or , if it could be either")
)

//go:embed synthetic.csv
var synthetic []byte

func main() { cli.Main(run) }

func run(context.Context) error {
	format := chart.Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(*chartFile), ".")))
	if err := format.Validate(); err != nil {
		return cli.BadInput("-chart %s: %w", *chartFile, err)
	}
	plays, err := readSpecs(flag.Args())
	if err != nil {
		return err
	}
	trace, err := readTrace()
	if err != nil {
		return err
	}
	if trace.Jobs == nil && *within != 0 {
		return cli.BadInput("-within needs a job log, because a curve of demand does not show waits")
	}
	warnOfIdleSchedules(plays[0].spec, trace)

	opts := replay.Options{Boot: *boot, SessionsPerInstance: *sessions, Price: *price, SingleUse: *singleUse, Within: *within, FullLoad: *fullLoad}
	if *explain {
		layout := "2006-01-02 15:04"
		if trace.Jobs != nil {
			layout = time.DateTime
		}
		opts.OnChange = func(at time.Time, _ scaling.Decision, reason string) {
			fmt.Println(at.Format(layout), reason)
		}
	}
	if trace.Jobs != nil {
		return playJobs(plays, trace.Jobs, opts, format)
	}
	return playCurve(plays, trace, opts, format)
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
	trace, err := replay.ReadTrace(file, replay.Format{
		Column: *column, Series: *series, Sum: *sum, Scale: *scale, Time: *timeColumn, Start: *start, End: *end, Length: *length,
		TimeZone: location, Dates: replay.DateOrder(*dates), Decimal: *decimal,
	})
	if err != nil {
		return replay.Trace{}, cli.BadInput("%s: %w", *traceFile, err)
	}
	return trace, nil
}
