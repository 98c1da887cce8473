// Command policies compares scaling.ServiceLevel with four reactive autoscalers,
// each tuned in hindsight, on a folder of demand traces.
//
//	go run ./policies [-served 99.9,99] [-boot 5,20] [-scale 1] [-chart FILE] FOLDER
//
// Every .csv file in the folder is a trace, except baselines.csv. If that is
// there, it holds reference figures for the baselines, and ours are compared
// with them.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/scaling/replay"
)

const referenceFile = "baselines.csv"

var (
	servedFlag = flag.String("served", "99.9,99", "goals, as percentages")
	bootFlag   = flag.String("boot", "5,20", "boot times, in minutes")
	scaleFlag  = flag.Float64("scale", 1, "multiply demand by this")
	chartFlag  = flag.String("chart", "", "draw the first goal's result in this PNG `file`")
)

// scenario is one trace at one boot time.
type scenario struct {
	name      string
	boot      float64
	trace     replay.Trace
	frontiers []frontier // one for each baseline
}

func (s scenario) bootTime() time.Duration { return time.Duration(s.boot * float64(time.Minute)) }

func main() {
	flag.Parse()
	if flag.NArg() != 1 || !(*scaleFlag > 0 && *scaleFlag <= 1000) {
		fmt.Fprintln(os.Stderr, "usage: policies [flags] FOLDER, with a scale above 0 and up to 1000")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if err := run(flag.Arg(0)); err != nil {
		fmt.Fprintln(os.Stderr, "policies:", err)
		os.Exit(1)
	}
}

func run(folder string) error {
	goals, goalsErr := numbers("-served", *servedFlag)
	boots, bootsErr := numbers("-boot", *bootFlag)
	scenarios, err := load(folder, boots)
	for _, goal := range goals {
		err = errors.Join(err, scaling.ServiceLevel{Served: goal}.Validate())
	}
	if err := errors.Join(goalsErr, bootsErr, err); err != nil {
		return err
	}

	peers := baselines(*scaleFlag)
	bar := progressbar.Default(int64(len(scenarios)*len(peers)), "sweeping")
	for i := range scenarios {
		s := &scenarios[i]
		for _, peer := range peers {
			f, err := peer.sweep(s.trace, s.bootTime())
			if err != nil {
				return err
			}
			s.frontiers = append(s.frontiers, f)
			_ = bar.Add(1) // progress is only a courtesy
		}
	}

	for i, goal := range goals {
		rows, err := compare(scenarios, peers, goal)
		if err != nil {
			return err
		}
		if err := report(os.Stdout, rows, goal); err != nil {
			return err
		}
		if i == 0 && *chartFlag != "" {
			if err := writeChart(*chartFlag, rows, boots, goal); err != nil {
				return err
			}
		}
	}
	if *scaleFlag != 1 {
		return nil
	}
	return checkReference(os.Stdout, filepath.Join(folder, referenceFile), scenarios, peers)
}

func numbers(flag, list string) (values []float64, err error) {
	for field := range strings.SplitSeq(list, ",") {
		value, err := strconv.ParseFloat(field, 64)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		values = append(values, value)
	}
	return values, nil
}

func load(folder string, boots []float64) (scenarios []scenario, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name, ok := strings.CutSuffix(entry.Name(), ".csv")
		if !ok || entry.Name() == referenceFile {
			continue
		}
		trace, err := readTrace(filepath.Join(folder, entry.Name()))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Name(), err)
		}
		for _, boot := range boots {
			scenarios = append(scenarios, scenario{name: name, boot: boot, trace: trace})
		}
	}
	if len(scenarios) == 0 && len(boots) > 0 {
		return nil, fmt.Errorf("%s holds no .csv trace", folder)
	}
	return scenarios, nil
}

func readTrace(path string) (replay.Trace, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return replay.Trace{}, err
	}
	trace, err := replay.ReadTrace(bytes.NewReader(data), replay.Format{})
	for i, demand := range trace.Demand {
		trace.Demand[i] = int(math.Round(float64(demand) * *scaleFlag))
	}
	return trace, err
}
