package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
)

// checkReference says how far our baselines are from a table of reference
// figures, if there is one. Its columns are trace, boot_minutes, unserved_pct,
// and the waste of each baseline under its name.
func checkReference(out io.Writer, path string, scenarios []scenario, peers []baseline) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	records, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}

	for i, peer := range peers {
		if i > 0 && peers[i-1].name == peer.name {
			continue
		}
		var gaps []float64
		for line := 1; line < len(records); line++ {
			var values [3]float64
			for j, name := range [...]string{"boot_minutes", "unserved_pct", peer.name} {
				column := slices.Index(records[0], name)
				if column < 0 {
					return fmt.Errorf("%s has no column %s", path, name)
				}
				values[j], err = strconv.ParseFloat(records[line][column], 64)
				if err != nil {
					return fmt.Errorf("%s, line %d: %w", path, line+1, err)
				}
			}
			boot, unserved, waste := values[0], values[1], values[2]
			for _, s := range scenarios {
				if s.name == records[line][0] && s.boot == boot && !math.IsInf(waste, 0) {
					ours, _ := s.best(peers, peer.name, unserved)
					gaps = append(gaps, 100*math.Abs(ours.waste/waste-1))
				}
			}
		}
		if len(gaps) > 0 {
			slices.Sort(gaps)
			within, _ := slices.BinarySearch(gaps, 5)
			fmt.Fprintf(out, "%s: %d of %d reference figures matched within 5%%; median gap %.1f%%, largest %.1f%%\n",
				peer.name, within, len(gaps), gaps[len(gaps)/2], gaps[len(gaps)-1])
		}
	}
	return nil
}
