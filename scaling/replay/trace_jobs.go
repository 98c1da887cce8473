package replay

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	startHeader  = regexp.MustCompile(`(?i)^(job.?)?(start(ed)?|begin|submit(ted)?|created|queued|asked|arrival|arrived)(.?(at|time|timestamp|date))?\s*([(\[].*)?$`)
	endHeader    = regexp.MustCompile(`(?i)^(job.?)?(end(ed)?|stop(ped)?|finish(ed)?|completed)(.?(at|time|timestamp|date))?\s*([(\[].*)?$`)
	lengthHeader = regexp.MustCompile(`(?i)^(seconds|secs|minutes|(job.?)?(duration|length|elapsed|run.?time)([ _(\[]*(ms|s|secs?|(milli)?seconds|mins?|minutes|h|hours)[)\]]?)?)$`)
	headerWord   = regexp.MustCompile(`[A-Z]?[a-zµ]+|[A-Z]+`)
	lengthUnits  = map[string]time.Duration{
		"ns": time.Nanosecond, "nanos": time.Nanosecond, "nanoseconds": time.Nanosecond,
		"us": time.Microsecond, "µs": time.Microsecond, "micros": time.Microsecond, "microseconds": time.Microsecond,
		"ms": time.Millisecond, "msec": time.Millisecond, "millis": time.Millisecond, "milliseconds": time.Millisecond,
		"s": time.Second, "sec": time.Second, "secs": time.Second, "seconds": time.Second,
		"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour, "days": day,
	}
	// shortUnits turns a length such as "2 min 30 sec" into one that Go parses.
	shortUnits  = strings.NewReplacer(" ", "", "hr", "h", "min", "m", "sec", "s")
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
	if i := slices.IndexFunc(cells, func(c cell) bool { return !hasDigit(c.text) }); i >= 0 {
		return Trace{}, cells[i].invalid("%q is not a time or a length; remove the jobs that have not ended", cells[i].text)
	}
	var lengths []time.Duration
	if ends {
		timeCells = append(timeCells, cells...)
	} else {
		lengths, err = t.readLengths(cells, t.header.cells[column], timeCells[0], format)
	}
	if err != nil {
		return Trace{}, err
	}
	times, err := readTimes(timeCells, format)
	if err != nil {
		return Trace{}, err
	}
	if first := timeCells[0]; !strings.Contains(first.text, ":") && !slices.ContainsFunc(times, moment.hasTimeOfDay) {
		return Trace{}, first.invalid("%q has no time of day; a job's start needs its date and time in one column", first.text)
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

// unitOf returns the last unit that a header names, as in "duration_ms" or "RunTimeHours".
func unitOf(header string) (unit time.Duration, named bool) {
	// The header of a job's length may also have its unit without a break.
	if m := lengthHeader.FindStringSubmatch(header); m != nil {
		header += " " + strings.ToLower(m[5])
	}
	for _, word := range slices.Backward(headerWord.FindAllString(header, -1)) {
		if unit, named = lengthUnits[strings.ToLower(word)]; named {
			return unit, true
		}
	}
	return time.Second, false
}

// readLengths is given a job's start, whose unit a bare length may share.
func (t table) readLengths(cells []cell, header string, start cell, format Format) ([]time.Duration, error) {
	unit, named := unitOf(header)
	epoch, _ := strconv.ParseFloat(start.text, 64)
	if !named && epoch >= 1e11 && !compact.MatchString(start.text) && isNumber(cells[0].text) {
		return nil, t.header.at(0).invalid("the starts are finer than seconds, so %q may be too; add a unit to that header, such as _ms or _s", header)
	}
	lengths, plain := make([]time.Duration, len(cells)), slices.Clone(cells)
	for i, c := range cells {
		text, days := c.text, 0
		if m := clockLength.FindStringSubmatch(text); m != nil {
			text = m[2] + "h" + m[3] + "m" + m[4] + "s"
			days, _ = strconv.Atoi(m[1]) // It is zero if there are none.
		}
		if length, err := time.ParseDuration(shortUnits.Replace(text)); err == nil {
			lengths[i], plain[i].text = length+time.Duration(days)*day, "0"
		}
	}
	numbers, err := readNumbers(plain, t.decimal(format, plain), "length")
	for i, n := range numbers {
		lengths[i] += time.Duration(max(-1e18, min(n.value*float64(unit), 1e18)))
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
