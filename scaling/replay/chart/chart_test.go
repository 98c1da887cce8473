package chart_test

import (
	"bytes"
	"image/png"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/scaling"
	"github.com/fleetkit/fleetkit/scaling/replay"
	"github.com/fleetkit/fleetkit/scaling/replay/chart"
)

func steady(minutes int) *replay.Result {
	return &replay.Result{
		Start:   time.Date(2024, 3, 4, 0, 0, 0, 0, time.UTC),
		Minutes: slices.Repeat([]replay.Minute{{Demand: 80, Ready: 100}}, minutes),
	}
}

func redPixels(t *testing.T, result *replay.Result) (n int) {
	var file bytes.Buffer
	require.NoError(t, chart.Write(&file, result, chart.PNG))
	image, err := png.Decode(&file)
	require.NoError(t, err)
	for y := range image.Bounds().Dy() {
		for x := range image.Bounds().Dx() {
			if r, g, b, _ := image.At(x, y).RGBA(); r > 2*g && r > 2*b {
				n++
			}
		}
	}
	return n
}

func TestOneUnservedMinuteShowsInAMonth(t *testing.T) {
	month := steady(30 * 1440)
	assert.Zero(t, redPixels(t, month))
	month.Minutes[20000].Demand = 130
	assert.Greater(t, redPixels(t, month), 40)
}

func TestTimeAxisSuitsTheSpan(t *testing.T) {
	for minutes, label := range map[int]string{1: ">00:01<", 1440: ">Mon 12:00<", 30 * 1440: ">Tue 19 Mar<"} {
		var file bytes.Buffer
		require.NoError(t, chart.Write(&file, steady(minutes), chart.SVG))
		assert.True(t, strings.Contains(file.String(), label), label)
	}
}

func TestJobsChartShowsWaitsAndTheirLimit(t *testing.T) {
	start := time.Date(2024, 3, 4, 9, 0, 0, 0, time.UTC)
	jobs := []replay.Job{{Start: start, Length: time.Minute}, {Start: start.Add(time.Hour), Length: time.Minute}}
	spec := scaling.Spec{Max: 5, Policies: []scaling.Policy{scaling.Buffer{Spare: 1}}}
	result, err := replay.RunJobs(spec, jobs, replay.Options{Boot: 30 * time.Second, Learning: -1})
	require.NoError(t, err)
	var file bytes.Buffer
	require.NoError(t, chart.WriteJobs(&file, result, chart.SVG))
	for _, text := range []string{"50.00% of jobs waited over 10s", "95% up to 30s", "fill:#C62828"} {
		assert.True(t, strings.Contains(file.String(), text), text)
	}
	assert.ErrorIs(t, chart.WriteJobs(&file, new(replay.JobResult), chart.SVG), fleetkit.ErrInvalid)
}

func TestUnknownFormatIsRefused(t *testing.T) {
	assert.ErrorIs(t, chart.Write(new(bytes.Buffer), steady(1), "gif"), fleetkit.ErrInvalid)
}
