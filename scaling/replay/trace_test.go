package replay_test

import (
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
		"plain":              plain,
		"UTF-16":             utf16,
		"BOM and CRLF":       "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":                 strings.ReplaceAll(plain, "\n", "\r"),
		"no header":          strings.TrimPrefix(plain, "time,demand\n"),
		"title and footer":   "sep=,\nExported,2024-04-01\n\n" + plain + ",\nTotal,2500.5\n2 rows\n",
		"newest first":       "time,demand\n2024-03-14 13:02,1300.5\n2024-03-14 13:00,1200\n2024-03-14 13:00,1200\n",
		"German spreadsheet": "Zeit;Nutzer\n14.03.2024 13:00;1.200\n14.03.2024 13:02;1.300,5\n",
		"US spreadsheet":     "When,Users\n3/14/2024 1:00 PM,\"1,200\"\n3/14/2024 1:02 PM,\"1,300.50\"\n",
		"day first":          "time\tdemand\n14/03/2024 13:00:00\t1200\n14/03/2024 13:02:00\t1.3005E+03\n",
		"month names":        "time|demand\nMar 14, 2024 13:00 UTC|1200\n14 March 2024 13:02 GMT|1300.5\n",
		"offsets":            "time,demand\n2024-03-14 15:00:00+02,1200\n2024-03-14 08:02:00.000 -0500 CDT,1300.5\n",
		"epoch":              "ts,value\n1710421200,1200\n1710421320000,1300.5\n",
		"serials":            "time,demand\n45365.5416667,1200\n45365.5430556,1300.5\n",
		"date and clock":     "date,time,demand\n2024-03-14,13:00,1200\n2024-03-14,13:02,1300.5\n",
		"more columns":       ",Demand,pool,ready,Time\n0,1200,a,5,2024-03-14T13:00Z\n1,1300.5,a,6,2024-03-14T13:02Z\n",
		"clock with a zone":  "date,time,demand\n2024-03-14,14:00+01:00,1200\n2024-03-14,13:02:00Z,1300.5\n",
		"row numbers":        ",timestamp,users\n0,2024-03-14 13:00:00+00:00,1200.0\n1,2024-03-14 13:02:00+00:00,1300.5\n",
		"dated title":        "Generated,2024-03-20 10:00,rows,2\nWhen,Users\n2024-03-14 13:00,1200\n2024-03-14 13:02,1300.5\n",
		"CloudWatch":         "Id,m1\nStatusCode,Complete\nMessages,\nLabel,Sessions\n2024/03/14 13:00:00,1200\n2024/03/14 13:02:00,1300.5\n",
		"JavaScript":         "Thu Mar 14 2024 14:00:00 GMT+0100 (Central European Standard Time),1200\nThu Mar 14 2024 13:02:00 GMT+0000 (UTC),1300.5\n",
		"Kibana and Apache":  "\"Mar 14, 2024 @ 13:00:00.000\",1200\n14/Mar/2024:15:02:00 +0200,1300.5\n",
		"date command":       "Thu Mar 14 13:00:00 UTC 2024,1200\nThu Mar 14 01:02:00 PM UTC 2024,1300.5\n",
		"digits only":        "202403141300,1200\n20240314130200,1300.5\n",
		"empty values":       "time,demand\n2024-03-14T12:59Z,\n2024-03-14T13:00Z,1200\n2024-03-14T13:01Z,NaN\n2024-03-14T13:02Z,1300.5\n",
		"peak of a minute":   "time,demand\n2024-03-14T13:00:10Z,7\n2024-03-14T13:00:40Z,1200\n2024-03-14T13:02:59Z,1300.5\n",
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
		"":                                   "empty",
		"minute,demand\n0,5\n1,6\n":          "no row has both",
		"minute,demand\n0,45000\n1,45001\n":  "is a time",
		head + "2024-03-14T25:00:00Z,2\n":    `line 3: "2024-03-14T25:00:00Z" is not a time`,
		head + "2024-03-14 13:01 EST,2\n":    "zone as an offset",
		head + "2024-03-14T13:01:00Z,lots\n": `line 3: demand "lots" is not a number`,
		head + "2024-03-14T13:01:00Z,-2\n":   "line 3: demand \"-2\" is not from 0",
		head + "2024-03-14T13:01:00Z,1e30\n": "is not from 0",
		head + "2024-03-14T13:01:00Z,1,5\n":  "line 3: has 3 cells",
		head + "2024-03-14T13:00:00Z,2\n":    "also on line 2",
		head + "2042-03-14T13:01:00Z,2\n":    "more than 31 days",
	} {
		_, err := replay.ReadTrace(strings.NewReader(file), replay.Format{})
		assert.ErrorIs(t, err, fleetkit.ErrInvalid, file)
		assert.ErrorContains(t, err, message)
	}
}

func FuzzReadTrace(f *testing.F) {
	f.Add("time,demand\n2024-03-14T13:00:00Z,1\n2024-03-14T13:05:00Z,2.5\n")
	f.Add("x\ndate;time;a;demand\n14.03.2024;1:00 PM;;1.200,5\n;;\n1710421320;7\n")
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
