package replay_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/scaling/replay"
)

func TestExportsOfOneTraceReadAlike(t *testing.T) {
	const plain = "time,demand\n2024-03-14T13:00:00Z,1200\n2024-03-14T13:02:00Z,1300.5\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	require.NoError(t, err)
	want := replay.Trace{Start: time.Date(2024, 3, 14, 13, 0, 0, 0, time.UTC), Demand: []int{1200, 1250, 1301}}

	for name, file := range map[string]string{
		"plain":                      plain,
		"UTF-16":                     utf16,
		"BOM and CRLF":               "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":                         strings.ReplaceAll(plain, "\n", "\r"),
		"no header":                  strings.TrimPrefix(plain, "time,demand\n"),
		"title and footer":           "sep=,\nExported,2024-04-01\n\n" + plain + ",\nTotal,2500.5\n2 rows\n",
		"newest first":               "time,demand\n2024-03-14 13:02,1300.5\n2024-03-14 13:00,1200\n2024-03-14 13:00,1200\n",
		"German spreadsheet":         "Zeit;Nutzer\n14.03.2024 13:00;1.200\n14.03.2024 13:02;1.300,5\n",
		"US spreadsheet":             "When,Users\n3/14/2024 1:00 PM,\"1,200\"\n3/14/2024 1:02 PM,\"1,300.50\"\n",
		"day first":                  "time\tdemand\n14/03/2024 13:00:00\t1200\n14/03/2024 13:02:00\t1.3005E+03\n",
		"month names":                "time|demand\nMar 14, 2024 13:00 UTC|1200\n14 March 2024 13:02 GMT|1300.5\n",
		"offsets":                    "time,demand\n2024-03-14 15:00:00+02,1200\n2024-03-14 08:02:00.000 -0500 CDT,1300.5\n",
		"epoch":                      "ts,value\n1710421200,1200\n1710421320000,1300.5\n",
		"serials":                    "time,demand\n45365.5416667,1200\n45365.5430556,1300.5\n",
		"date and clock":             "date,time,demand\n2024-03-14,13:00,1200\n2024-03-14,13:02,1300.5\n",
		"more columns":               ",Demand,pool,ready,Time\n0,1200,a,5,2024-03-14T13:00Z\n1,1300.5,a,6,2024-03-14T13:02Z\n",
		"clock with a zone":          "date,time,demand\n2024-03-14,14:00+01:00,1200\n2024-03-14,13:02:00Z,1300.5\n",
		"row numbers":                ",timestamp,users\n0,2024-03-14 13:00:00+00:00,1200.0\n1,2024-03-14 13:02:00+00:00,1300.5\n",
		"dated title":                "Generated,2024-03-20 10:00,rows,2\nWhen,Users\n2024-03-14 13:00,1200\n2024-03-14 13:02,1300.5\n",
		"CloudWatch":                 "Id,m1\nStatusCode,Complete\nMessages,\nLabel,Sessions\n2024/03/14 13:00:00,1200\n2024/03/14 13:02:00,1300.5\n",
		"JavaScript":                 "Thu Mar 14 2024 14:00:00 GMT+0100 (Central European Standard Time),1200\nThu Mar 14 2024 13:02:00 GMT+0000 (UTC),1300.5\n",
		"Kibana and Apache":          "\"Mar 14, 2024 @ 13:00:00.000\",1200\n14/Mar/2024:15:02:00 +0200,1300.5\n",
		"date command":               "Thu Mar 14 13:00:00 UTC 2024,1200\nThu Mar 14 01:02:00 PM UTC 2024,1300.5\n",
		"digits only":                "202403141300,1200\n20240314130200,1300.5\n",
		"empty values":               "time,demand\n2024-03-14T12:59Z,\n2024-03-14T13:00Z,1200\n2024-03-14T13:01Z,NaN\n2024-03-14T13:02Z,1300.5\n",
		"twelve hours and an offset": "time,demand\n2024-03-14 02:00:00 PM +0100,1200\n2024-03-14 15:02:00 UTC+2,1300.5\n",
		"half-hour offset":           "time,demand\n2024-03-14 09:30-03:30,1200\n20240314T130200Z,1300.5\n",
		"long dates":                 "\"Thursday, March 14, 2024 1:00 PM\",1200\n14-Mar-24 13:02,1300.5\n",
		"a duration beside":          "time,demand,mean wait\n2024-03-14T13:00:00,1200,00:12:58\n2024-03-14T13:02:00,1300.5,00:03:10\n",
		"notes beside":               "time,users,note,day\n2024-03-14 13:00,1200,deploy,Thu\n2024-03-14 13:02,1300.5,,Thu\n",
		"periods":                    "start,end,demand\n2024-03-14 13:00,2024-03-14 13:02,1200\n2024-03-14 13:02,2024-03-14 13:04,1300.5\n",
		"units and two exports":      "time,demand\nUTC,sessions\n2024-03-14 13:00,1200\ntime,demand\n2024-03-14 13:02,1300.5\n",
		"metric statistics": `{"Label": "Users", "Datapoints": [{"Timestamp": "2024-03-14T13:02:00+00:00", "Average": 1300.5, "Unit": "Count"},
			{"Timestamp": "2024-03-14T13:00:00Z", "Average": 1.2e3, "Unit": "Count"}]}`,
		"pages of metric data": `{"MetricDataResults": [{"Id": "m1", "Label": "Users", "Timestamps": ["2024-03-14T13:02:00Z"], "Values": [1300.5]}], "NextToken": "x"}
			{"MetricDataResults": [{"Id": "m1", "Label": "Users", "Timestamps": [1710421200], "Values": [1200]}]}`,
		"Prometheus": `{"status": "success", "data": {"resultType": "matrix", "result": [
			{"metric": {}, "values": [[1710421200.804, "1200"], [1710421260, "NaN"], [1710421320, "1300.5"]]}]}}`,
		"bare datapoints":   `[{"Timestamp": "2024-03-14T13:00:00Z", "Sum": 1200, "Unit": "Count"}, {"Timestamp": "2024-03-14T13:02:00Z", "Sum": 1300.5, "Unit": "Count"}]`,
		"console's labels":  "Id,m1\nFull label,AWS/Lambda RunTime\nLabel,ec2\n2024/03/14 13:00:00,1200\n2024/03/14 13:02:00,1300.5\n",
		"percentages":       "time,cpu\n2024-03-14 13:00,1200%\n2024-03-14 13:02,1300.5 %\n",
		"comments":          "# v2,2024-04-01\ntime,demand\n# times, in UTC\n2024-03-14 13:00,1200\n#2024-03-14 13:01,9\n2024-03-14 13:02,1300.5\n",
		"parts of a second": "time,demand\n2024-03-14 13:00:00.1,7\n2024-03-14 13:00:00.6,1200\n2024-03-14 13:02,1300.5\n",
		"peak of a minute":  "time,demand\n2024-03-14T13:00:10Z,7\n2024-03-14T13:00:40Z,1200\n2024-03-14T13:02:59Z,1300.5\n",
	} {
		got, err := replay.ReadTrace(strings.NewReader(file), replay.Format{})
		if assert.NoError(t, err, name) {
			assert.Equal(t, want, got, name)
		}
	}
}

func TestNumbersAreNotTakenForOtherTimes(t *testing.T) {
	for file, minutes := range map[string]int{
		"hour,users\n2024031413,45000\n2024031414,45000\n":                    61,
		"users,when\n45000,2024-03-14 13:00\n45000,2024-03-14 13:01\n":        2,
		"at,realtime users\n2024-03-14 13:00,45000\n2024-03-14 13:01,45000\n": 2,
	} {
		got, err := replay.ReadTrace(strings.NewReader(file), replay.Format{})
		require.NoError(t, err, file)
		assert.Equal(t, replay.Trace{Start: time.Date(2024, 3, 14, 13, 0, 0, 0, time.UTC), Demand: slices.Repeat([]int{45000}, minutes)}, got, file)
	}
}

func TestLocalTimesFollowTheClocksBack(t *testing.T) {
	for name, times := range map[string]string{
		"America/New_York": "2024-11-03 00:30,2024-11-03 01:00,2024-11-03 01:30,2024-11-03 01:00,2024-11-03 01:30,2024-11-03 02:00",
		"Europe/Paris":     "2024-10-27 01:30,2024-10-27 02:00,2024-10-27 02:30,2024-10-27 02:00,2024-10-27 02:30,2024-10-27 03:00",
	} {
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		rows, want := strings.Split(times, ","), make([]int, 151)
		for i := range rows {
			rows[i] += "," + strconv.Itoa(30*i)
		}
		for i := range want {
			want[i] = i
		}
		for range 2 {
			got, err := replay.ReadTrace(strings.NewReader(strings.Join(rows, "\n")), replay.Format{TimeZone: zone})
			require.NoError(t, err, name)
			assert.Equal(t, want, got.Demand, name)
			slices.Reverse(rows)
		}
	}
}

func TestAmbiguousFileIsRefusedUntilTheFormatSettlesIt(t *testing.T) {
	const file = "time;a;b\n01/02/2024 09:00;1;1.234\n"
	var format replay.Format
	for _, step := range []struct {
		message string
		settle  func()
	}{
		{"line 1: cannot tell which", func() { format.Column = "B" }},
		{"could be 1 February or 2 January", func() { format.Dates = replay.DayFirst }},
		{"could be 1.234 or 1234", func() { format.Decimal = "," }},
	} {
		_, err := replay.ReadTrace(strings.NewReader(file), format)
		require.ErrorContains(t, err, step.message)
		step.settle()
	}
	format.TimeZone = time.FixedZone("", 3600)
	trace, err := replay.ReadTrace(strings.NewReader(file), format)
	require.NoError(t, err)
	assert.Equal(t, []int{1234}, trace.Demand)
	assert.Equal(t, "2024-02-01T09:00:00+01:00", trace.Start.Format(time.RFC3339))
}

func TestBadTraceNamesTheLine(t *testing.T) {
	const head = "time,demand\n2024-03-14T13:00:00Z,1\n"
	for file, message := range map[string]string{
		"":                                               "empty",
		"minute,demand\n0,5\n1,6\n":                      "no row has both",
		"minute,demand\n0,45000\n1,45001\n":              "is a time",
		head + "2024-03-14T25:00:00Z,2\n":                `line 3: "2024-03-14T25:00:00Z" is not a time`,
		head + "2024-03-14 13:01 EST,2\n":                "zone as an offset",
		head + "2024-03-14T13:01:00Z,lots\n":             `line 3: demand "lots" is not a number`,
		head + "2024-03-14T13:01:00Z,-2\n":               "line 3: demand \"-2\" is not from 0",
		head + "2024-03-14T13:01:00Z,1e30\n":             "is not from 0",
		head + "2024-03-14T13:01:00Z,1,5\n":              "line 3: has 3 cells",
		head + "2024-03-14T13:00:00Z,2\n":                "also on line 2",
		head + "ERROR,900\n":                             `line 3: "ERROR" is not a time`,
		head + "ERROR,timeout\n2024-03-14T13:02:00Z,1\n": `line 3: "ERROR" is not a time`,
		"time,sessions,cpu\n2024-03-14 13:00,NaN,55\n2024-03-14 13:01,7,60\n":            `"sessions" "cpu"`,
		"time,sessions,cpu\n2024-03-14 13:00,,55\n2024-03-14 13:01,7,60\n":               `"sessions" "cpu"`,
		"job,from,to,nodes\na,2024-03-14 13:00,2024-03-14 13:05,1\n":                     `"from" "to"`,
		"time,duration\n2024-03-14 13:00,40\n":                                           "may be a job's length",
		"start,end\n2024-03-14 13:00,2024-03-14 12:00\n":                                 "line 2: \"2024-03-14 12:00\" does not give",
		"start,end\n2024-03-14 13:00,2024-03-14 14:00\n2024-03-14 13:00,Unknown\n":       `line 3: "Unknown" is not a time`,
		"start,seconds\n2024-03-14 13:00,5\n2024-03-14 13:00,\n":                         "line 3",
		"start,elapsed\n2024-03-14 13:00,12:58\n":                                        `length "12:58" is not a number`,
		`{"MetricDataResults": [{"Id": "a", "Timestamps": [1710421200], "Values": []}]}`: "has 0, for 1 Timestamps",
		`{"status": "error", "error": "parse error"}`:                                    "parse error",
		`{"MetricDataResults": [{"Id": "a", "StatusCode": "Forbidden"}]}`:                `"a" failed: Forbidden`,
		"time,requests,pods\n2024-03-14 13:00,1.2 K,3\n":                                 `"requests" "pods"`,
		"Submit|ElapsedRaw\n2024-03-14 13:00|40\n":                                       "may be a job's length",
		"id,created_at,result\n7,2024-03-14 13:00,ok\n":                                  "is the demand",
		"start,duration\n1710421200123,125000\n":                                         "add a unit",
		"start date,time,seconds\n2024-03-14,13:00,5\n":                                  "no time of day",
		"start,seconds,title\n2024-03-14 13:00,5,\"a\n2024-03-14 13:01,5,b\n":            "line 2: a quote is not closed",
		`{"TargetValue": 50}`:             "no datapoints",
		`{"Datapoints": [`:                "not the JSON of",
		head + "2042-03-14T13:01:00Z,2\n": "more than 31 days",
	} {
		_, err := replay.ReadTrace(strings.NewReader(file), replay.Format{})
		assert.ErrorIs(t, err, fleetkit.ErrInvalid, file)
		assert.ErrorContains(t, err, message)
	}
}

func TestSeveralSeriesAreRefusedUntilPickedOrSummed(t *testing.T) {
	for name, file := range map[string]string{
		"columns": "Time,web,api\n2024-03-14 13:00,1,10\n2024-03-14 13:01,2,20\n",
		"rows":    "sep=;\nSeries;Time;Value\nweb;2024-03-14 13:00;1\nweb;2024-03-14 13:01;2\napi;2024-03-14 13:00;10\napi;2024-03-14 13:01;20\n",
		"rows at other times": "time,box,demand\n2024-03-14 13:00:05,web,1\n2024-03-14 13:00:35,api,10\n" +
			"2024-03-14 13:01:05,web,2\n2024-03-14 13:01:35,api,20\n",
		"metric data": `{"MetricDataResults": [{"Id": "m1", "Label": "web", "Timestamps": [1710421260, 1710421200], "Values": [2, 1]},
			{"Id": "m2", "Label": "api", "Timestamps": [1710421260, 1710421200], "Values": [20, 10]}]}`,
		"statistics": `{"Datapoints": [{"Timestamp": 1710421200, "web": 1, "ExtendedStatistics": {"api": 10}},
			{"Timestamp": 1710421260, "web": 2, "ExtendedStatistics": {"api": 20}}]}`,
		"Prometheus": `[{"metric": {"__name__": "web", "job": "a"}, "values": [[1710421200, "1"], [1710421260, "2"]]},
			{"metric": {"__name__": "api", "job": "b"}, "values": [[1710421200, "10"], [1710421260, "20"]]}]`,
	} {
		_, err := replay.ReadTrace(strings.NewReader(file), replay.Format{})
		assert.ErrorContains(t, err, "web", name)
		assert.ErrorContains(t, err, "api", name)
		_, err = replay.ReadTrace(strings.NewReader(file), replay.Format{Series: "db"})
		assert.ErrorContains(t, err, `"db" is not among`, name)
		for format, want := range map[replay.Format][]int{{Series: "API"}: {10, 20}, {Sum: true}: {11, 22}, {Column: "web", Scale: 2.5}: {3, 5}} {
			trace, err := replay.ReadTrace(strings.NewReader(file), format)
			assert.NoError(t, err, name)
			assert.Equal(t, want, trace.Demand, "%s with %+v", name, format)
		}
	}
}

func TestLabelsThatLookLikeNumbersSeparateSeries(t *testing.T) {
	for _, file := range []string{
		"time,region,demand\n2024-03-14 13:00:05,NA,1\n2024-03-14 13:00:35,EU,10\n",
		"time,machine_id,cpu\n2024-03-14 13:00,101,1\n2024-03-14 13:00,102,10\n",
	} {
		trace, err := replay.ReadTrace(strings.NewReader(file), replay.Format{Sum: true})
		require.NoError(t, err, file)
		assert.Equal(t, []int{11}, trace.Demand, file)
	}
}

func TestExportsOfOneJobLogReadAlike(t *testing.T) {
	first := time.Date(2024, 3, 14, 13, 0, 30, 0, time.UTC)
	want := replay.Trace{Start: first.Truncate(time.Minute), Demand: []int{2, 2, 1}, Jobs: []replay.Job{
		{Start: first, Length: 90 * time.Second}, {Start: first.Add(15 * time.Second), Length: 2 * time.Minute},
	}}
	for file, format := range map[string]replay.Format{
		"start,seconds\n2024-03-14T13:00:30Z,90\n2024-03-14T13:00:45Z,120\n":                                           {},
		"id;Started At;Minutes\n2;14.03.2024 13:00:45;2\n1;14.03.2024 13:00:30;1,5\n":                                  {},
		"job,start,end,nodes\na,1710421230,1710421320,4\nb,1710421245,1710421365,8\n":                                  {},
		"queued_at,duration_ms\n2024-03-14 13:00:30,90000\n2024-03-14 13:00:45,120000\n":                               {},
		"created,duration\n2024-03-14 13:00:30,1m30s\n2024-03-14 13:00:45,0-00:02:00\n":                                {},
		"Start|Submit|Took\n2024-03-14 13:09|2024-03-14 13:00:30|00:01:30\n2024-03-14 13:09|2024-03-14 13:00:45|120\n": {Start: "submit", Length: "took"},
		"# start,seconds\n2024-03-14 13:00:30,90\n2024-03-14 13:00:45,120\n":                                           {},
		"build,start,duration\n#1,2024-03-14 13:00:30,1 min 30 sec\nb,2024-03-14 13:00:45,2m 0s\n":                     {},
		"start,seconds,title\n2024-03-14 13:00:30,90,\"a\nb\"\n2024-03-14 13:00:45,120,5\" disk\n":                     {},
		"start,tookNs\n1710421230000,9e10\n1710421245000,12e10\n":                                                      {Length: "tookNs"},
		"from,to\n2024-03-14 13:00:30,2024-03-14 13:02\n2024-03-14 13:00:45,2024-03-14 13:02:45\n":                     {Start: "from", End: "to"},
	} {
		got, err := replay.ReadTrace(strings.NewReader(file), format)
		assert.NoError(t, err, file)
		assert.Equal(t, want, got, file)
	}
	_, err := replay.ReadTrace(strings.NewReader("Start|Submit|End\n2024-03-14 13:09|2024-03-14 13:00|2024-03-14 13:10\n"), replay.Format{})
	assert.ErrorContains(t, err, `["Start" "Submit"]`)
}

func FuzzReadTrace(f *testing.F) {
	f.Add("time,demand\n2024-03-14T13:00:00Z,1\n2024-03-14T13:05:00Z,2.5\n")
	f.Add("x\ndate;time;a;demand\n14.03.2024;1:00 PM;;1.200,5\n;;\n1710421320;7\n")
	f.Add("start,seconds\n2024-03-14T13:00:00Z,1\nTotal,1\n")
	f.Add(`{"data": {"result": [{"metric": {"a": "b"}, "values": [[1710421200, "1"]]}]}}`)
	f.Fuzz(func(t *testing.T, file string) {
		trace, err := replay.ReadTrace(strings.NewReader(file), replay.Format{})
		if err != nil {
			require.ErrorIs(t, err, fleetkit.ErrInvalid)
			return
		}
		_, err = replay.Run(specOf(), trace, replay.Options{})
		require.NoError(t, err)
	})
}

func TestDamagedFilesAreReadOrRefused(t *testing.T) {
	files := []string{
		"Title\ndate;time;pool;demand\n14.03.2024;1:00 PM;a;1.200,5\n14.03.2024;1:02 PM;b;7\nTotal;9\n",
		"start,end\n2024-03-14 13:00,2024-03-14 13:05\n1710421320,1710421380\n",
		"start|elapsed\nMar 14, 2024 13:00 UTC|0-00:01:30\n45365.55|5\n",
		`{"MetricDataResults": [{"Id": "a", "Timestamps": [1710421200], "Values": [1]}], "Datapoints": [{"Timestamp": 1710421200, "Sum": 1}]}`,
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		file := files[random.IntN(len(files))]
		for range 1 + random.IntN(3) {
			at := random.IntN(len(file) + 1)
			file = file[:at] + []string{"", "\n", ",", ";", `"`, "9", "null"}[random.IntN(7)] + file[min(len(file), at+random.IntN(12)):]
		}
		require.NotPanics(t, func() {
			if _, err := replay.ReadTrace(strings.NewReader(file), replay.Format{Sum: random.IntN(2) == 0}); err != nil {
				require.ErrorIs(t, err, fleetkit.ErrInvalid, file)
			}
		}, file)
	}
}
