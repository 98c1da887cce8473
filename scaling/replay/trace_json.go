package replay

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fleetkit/fleetkit"
)

var jsonStart = regexp.MustCompile(`^(\[\s*)?\{|^\[\s*\]`)

// export has the fields of every kind of JSON that is read, and of their parts.
type export struct {
	// CloudWatch's get-metric-data.
	MetricDataResults []export
	ID, Label         string
	StatusCode        any
	Timestamps        []json.RawMessage
	// Values holds numbers for CloudWatch, and pairs of time and value for Prometheus.
	Values []json.RawMessage
	// CloudWatch's get-metric-statistics.
	Datapoints []map[string]json.RawMessage
	Timestamp  json.RawMessage
	Unit       string
	// Prometheus's query_range.
	Data   *export
	Result []export
	Metric map[string]string
	Error  string
}

// scalar returns a JSON string or number as text.
func scalar(value json.RawMessage) cell { return cell{text: string(bytes.Trim(value, `"`))} }

// sample is a value of a named series, as text.
type sample struct {
	name        []string
	time, value cell
}

// readJSON reads one export, a list of them, or pages one after another.
func readJSON(text []byte, format Format) (Trace, error) {
	var samples []sample
	for decoder := json.NewDecoder(bytes.NewReader(text)); decoder.More(); {
		var page export
		into, start := any(&page), decoder.InputOffset()
		if bytes.HasPrefix(bytes.TrimSpace(text[start:]), []byte("[")) {
			into = &page.Result
		}
		err := decoder.Decode(into)
		if err == nil && len(page.Result) > 0 && page.Result[0].Timestamp != nil && page.Result[0].Unit != "" {
			err = json.Unmarshal(text[start:decoder.InputOffset()], &page.Datapoints) // The CLI's --query leaves a bare list.
		}
		if err != nil {
			return Trace{}, fleetkit.Invalid("trace", "is not the JSON of CloudWatch or Prometheus: %w", err)
		}
		if err := page.collect(&samples); err != nil {
			return Trace{}, fleetkit.Invalid("trace", "%w", err)
		}
	}
	if len(samples) == 0 {
		return Trace{}, fleetkit.Invalid("trace", "the JSON has no datapoints of CloudWatch's get-metric-data or get-metric-statistics, or of Prometheus's query_range; a job log must be a table")
	}
	cells := make([]cell, len(samples))
	for i, s := range samples {
		cells[i] = s.time
	}
	times, err := readTimes(cells, format)
	if err != nil {
		return Trace{}, err
	}
	var all seriesSet
	for i, s := range samples {
		all.add(s.name, times[i], cells[i], s.value)
	}
	return all.trace(format, cell{}, func([]cell) string { return "." })
}

func (e export) collect(samples *[]sample) error {
	if e.Error != "" {
		return fleetkit.Invalid("error", "the query failed: %s", e.Error)
	}
	if e.StatusCode == "Forbidden" || e.StatusCode == "InternalError" {
		return fleetkit.Invalid("StatusCode", "the query %q failed: %s", e.ID, e.StatusCode)
	}
	if e.Data != nil {
		e.Result = append(e.Result, *e.Data)
	}
	for _, part := range slices.Concat(e.MetricDataResults, e.Result) {
		if err := part.collect(samples); err != nil {
			return err
		}
	}
	name := strings.Fields(e.ID)
	for _, label := range slices.Sorted(maps.Keys(e.Metric)) {
		name = append(name, strings.TrimPrefix(label+"="+e.Metric[label], "__name__="))
	}
	if e.Label != "" {
		name = append(name, e.Label)
	}
	if e.Timestamps != nil && len(e.Timestamps) != len(e.Values) {
		return fleetkit.Invalid("Values", "%q has %d, for %d Timestamps", name, len(e.Values), len(e.Timestamps))
	}
	for i, value := range e.Values {
		var pair [2]json.RawMessage
		if e.Timestamps != nil {
			pair = [2]json.RawMessage{e.Timestamps[i], value}
		} else if err := json.Unmarshal(value, &pair); err != nil {
			return fleetkit.Invalid("values", "%.40s is not a time and a value", value)
		}
		*samples = append(*samples, sample{name, scalar(pair[0]), scalar(pair[1])})
	}
	for _, point := range e.Datapoints {
		at := scalar(point["Timestamp"])
		if percentiles, ok := point["ExtendedStatistics"]; ok {
			if err := json.Unmarshal(percentiles, &point); err != nil {
				return fleetkit.Invalid("ExtendedStatistics", "%w", err)
			}
		}
		for _, statistic := range slices.Sorted(maps.Keys(point)) {
			if !slices.Contains([]string{"Timestamp", "Unit", "ExtendedStatistics"}, statistic) && string(point[statistic]) != "null" {
				*samples = append(*samples, sample{append(slices.Clip(name), statistic), at, scalar(point[statistic])})
			}
		}
	}
	return nil
}
