package replay

import (
	"regexp"
	"slices"
	"strconv"
	"time"
)

var (
	startHeader  = regexp.MustCompile(`(?i)^(job.?)?(start(ed)?|begin|submit(ted)?|created|queued|asked|arrival|arrived)(.?(at|time|timestamp|date))?\s*([(\[].*)?$`)
	endHeader    = regexp.MustCompile(`(?i)^(job.?)?(end(ed)?|stop(ped)?|finish(ed)?|completed)(.?(at|time|timestamp|date))?\s*([(\[].*)?$`)
	lengthHeader = regexp.MustCompile(`(?i)^(seconds|secs|minutes|(job.?)?(duration|length|elapsed|run.?time)([ _(\[]*(ms|s|secs?|(milli)?seconds|mins?|minutes|h|hours)[)\]]?)?)$`)
	lengthUnits  = []struct {
		header *regexp.Regexp
		unit   time.Duration
	}{
		{regexp.MustCompile(`(?i:\bms\b|_ms|millis)|[a-z]Ms$`), time.Millisecond},
		{regexp.MustCompile(`(?i)min(ute)?s?\W*$`), time.Minute},
		{regexp.MustCompile(`(?i)(hours|[ _(\[]h)\W*$`), time.Hour},
	}
	clockLength = regexp.MustCompile(`^(?:(\d{1,4})(?:-| days?,? ))?(\d+):(\d\d):(\d\d(?:\.\d+)?)$`)
)

func (t table) isJobLog(format Format) bool {
	if format.Start+format.End+format.Length != "" {
		return true
	}
	return format.Time == "" && t.named("", demandHeader) == nil && t.named("", startHeader) != nil &&
		(t.named("", endHeader) != nil || t.named("", lengthHeader) != nil)
}

func (t table) readJobs(format Format) (Trace, error) {
	if format.Column+format.Series+format.Time != "" || format.Sum || format.Scale != 1 {
		return Trace{}, t.header.at(0).invalid("this is a job log, which has no series to pick, add or scale; if it is a curve, set the time option, and no start, end or length")
	}
	startColumn, err := t.only(t.named(format.Start, startHeader), "when a job asked to start", "the start option")
	if err != nil {
		return Trace{}, err
	}
	// A length is preferred, because an end may include a wait.
	columns := t.named(format.Length, lengthHeader)
	ends := format.End != "" || format.Length == "" && columns == nil
	if ends {
		columns = t.named(format.End, endHeader)
	}
	column, err := t.only(columns, "a job's end or length", "the end or length option")
	if err != nil {
		return Trace{}, err
	}

	timeCells, cells := t.column(startColumn), t.column(column)
	var lengths []time.Duration
	if ends {
		timeCells = append(timeCells, cells...)
	} else {
		lengths, err = t.readLengths(cells, t.header.cells[column], format)
	}
	if err != nil {
		return Trace{}, err
	}
	times, err := readTimes(timeCells, format)
	if err != nil {
		return Trace{}, err
	}

	// Each point's value is its job's length.
	points, at := make([]point, len(cells)), times[0].Time
	newestFirst := at.After(times[len(cells)-1].Time)
	for i, c := range cells {
		at = times[i].following(at.Add(-1), newestFirst) // Jobs may share a second.
		var length time.Duration
		if ends {
			length = times[len(cells)+i].following(at.Add(-1), false).Sub(at)
		} else {
			length = lengths[i]
		}
		if length < 0 || length > maxJobLength {
			return Trace{}, c.invalid("%q does not give the job a length from zero to a year", c.text)
		}
		points[i] = point{timeCells[i], at, float64(length)}
	}
	if err := sortPoints(points); err != nil {
		return Trace{}, err
	}
	return traceOfJobs(points), nil
}

// readLengths gives a negative length for a cell that has none.
func (t table) readLengths(cells []cell, header string, format Format) ([]time.Duration, error) {
	unit := time.Second
	for _, u := range lengthUnits {
		if u.header.MatchString(header) {
			unit = u.unit
		}
	}
	lengths, plain := make([]time.Duration, len(cells)), slices.Clone(cells)
	for i, c := range cells {
		text, days := c.text, 0
		if m := clockLength.FindStringSubmatch(text); m != nil {
			text = m[2] + "h" + m[3] + "m" + m[4] + "s"
			days, _ = strconv.Atoi(m[1]) // It is zero if there are none.
		}
		if length, err := time.ParseDuration(text); err == nil {
			lengths[i], plain[i].text = length+time.Duration(days)*day, "0"
		}
	}
	numbers, err := readNumbers(plain, t.decimal(format, plain), "length")
	for i, n := range numbers {
		lengths[i] += time.Duration(max(-1e18, min(n.value*float64(unit), 1e18)))
		if !n.present {
			lengths[i] = -1
		}
	}
	return lengths, err
}

func traceOfJobs(points []point) Trace {
	trace := Trace{Start: points[0].time.Truncate(time.Minute)}
	var ends []time.Time
	for _, p := range points {
		trace.Jobs = append(trace.Jobs, Job{Start: p.time, Length: time.Duration(p.value)})
		ends = append(ends, p.time.Add(max(time.Duration(p.value), 1)))
	}
	slices.SortFunc(ends, time.Time.Compare)
	trace.Demand = make([]int, trace.minute(ends[len(ends)-1].Add(-1))+1)
	started, ended := 0, 0
	runningAt := func(at time.Time) int {
		for ended < len(ends) && !ends[ended].After(at) {
			ended++
		}
		return started - ended
	}
	for minute := range trace.Demand {
		most := runningAt(trace.Start.Add(time.Duration(minute) * time.Minute))
		for started < len(points) && trace.minute(points[started].time) == minute {
			started++
			most = max(most, runningAt(points[started-1].time))
		}
		trace.Demand[minute] = most
	}
	return trace
}
