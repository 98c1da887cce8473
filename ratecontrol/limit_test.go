package ratecontrol_test

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/ratecontrol"
)

var count, percent = ratecontrol.Count, ratecontrol.Percent

func TestParseLimitReadsWhatStringWrites(t *testing.T) {
	for text, want := range map[string]ratecontrol.Limit{
		"0": count(0), "50": count(50), "9999999": count(ratecontrol.MaxCount),
		"0%": percent(0), "10%": percent(10), "100%": percent(100),
	} {
		got, err := ratecontrol.ParseLimit(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Equal(t, text, got.String())
	}
}

func TestParseLimitRefusesAnythingElse(t *testing.T) {
	for _, text := range []string{
		"", "%", "101%", "10000000", "-1", "-0", "-1%", "+1", "01", "00", "010%", "1.5", "2.5%",
		"1e3", " 1", "1 %", "5%%", "1_0", "0x1", "ten", "99999999999999999999",
	} {
		_, err := ratecontrol.ParseLimit(text)
		assert.Error(t, err, "%q", text)
	}
}

func TestPercentagesRoundDown(t *testing.T) {
	assert.Equal(t, 5, percent(10).Of(59))
	assert.Equal(t, 0, percent(10).Of(9))
	assert.Equal(t, 29, percent(29).Of(100)) // 28 in floating point
	assert.Equal(t, math.MaxInt, percent(100).Of(math.MaxInt))
	assert.Equal(t, 7, count(7).Of(3))
}

func TestJSONKeepsZeroErrorsApartFromTheDefault(t *testing.T) {
	for text, limits := range map[string]ratecontrol.Limits{
		`{}`:                                   {},
		`{"MaxErrors":"0"}`:                    {MaxErrors: count(0)},
		`{"MaxConcurrency":"10%","Ramp":true}`: {MaxConcurrency: percent(10), Ramp: true},
	} {
		data, err := json.Marshal(limits)
		require.NoError(t, err)
		assert.JSONEq(t, text, string(data))
		var back ratecontrol.Limits
		require.NoError(t, json.Unmarshal(data, &back))
		assert.Equal(t, limits, back)
	}
}

func TestJSONTakesAWholeNumberAsACount(t *testing.T) {
	for text, want := range map[string]ratecontrol.Limit{`0`: count(0), `12`: count(12), `""`: {}, `null`: {}} {
		var got ratecontrol.Limit
		require.NoError(t, json.Unmarshal([]byte(text), &got))
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{`0.1`, `-1`, `true`, `[1]`, `{}`, `"200%"`} {
		assert.Error(t, json.Unmarshal([]byte(text), new(ratecontrol.Limit)), text)
	}
}

func TestALimitOutOfRangeIsNotMarshalled(t *testing.T) {
	_, err := json.Marshal(percent(101))
	assert.ErrorContains(t, err, "must be from 0% to 100%, not 101%")
}

func TestValidateNamesTheField(t *testing.T) {
	for want, limits := range map[string]ratecontrol.Limits{
		"MaxConcurrency: must be from 1 to 9999999, not 0":  {MaxConcurrency: count(0)},
		"MaxConcurrency: must be from 1% to 100%, not 0%":   {MaxConcurrency: percent(0)},
		"MaxConcurrency: must be from 1% to 100%, not 101%": {MaxConcurrency: percent(101)},
		"MaxErrors: must be from 0 to 9999999, not -1":      {MaxErrors: count(-1)},
	} {
		err := limits.Validate()
		require.ErrorIs(t, err, fleetkit.ErrInvalid)
		require.EqualError(t, err, want)
	}
	assert.NoError(t, ratecontrol.Limits{MaxErrors: percent(0)}.Validate())
}
