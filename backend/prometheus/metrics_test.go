package prometheus_test

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/backendtest"
	"github.com/fleetkit/fleetkit/backend/prometheus"
	"github.com/fleetkit/fleetkit/internal/testenv"
)

// start runs a real Prometheus that holds the series and scrapes nothing.
func start(t *testing.T, series []backendtest.Series) (url string, stop func()) {
	t.Helper()
	const install = "apt-get install prometheus"
	server, promtool := testenv.Program(t, "prometheus", install), testenv.Program(t, "promtool", install)
	var text strings.Builder
	for _, s := range series {
		for _, sample := range s.Samples {
			fmt.Fprintf(&text, "%s_%s{queue=%q} %v %d\n", s.Metric.Namespace, s.Metric.Name, s.Metric.Labels["queue"], sample.Value, sample.Time.Unix())
		}
	}
	dir := t.TempDir()
	input, config, data := filepath.Join(dir, "samples"), filepath.Join(dir, "empty.yml"), filepath.Join(dir, "data")
	require.NoError(t, os.WriteFile(input, []byte(text.String()+"# EOF\n"), 0o600))
	require.NoError(t, os.WriteFile(config, nil, 0o600))
	output, err := exec.CommandContext(t.Context(), promtool, "tsdb", "create-blocks-from", "openmetrics", input, data).CombinedOutput()
	require.NoError(t, err, "%s", output)

	address := testenv.FreeAddress(t)
	stop = testenv.Serve(t, exec.CommandContext(t.Context(), server, "--config.file", config, "--storage.tsdb.path", data, "--web.listen-address", address), address)
	url = "http://" + address
	metrics := open(t, url, nil)
	require.Eventually(t, func() bool {
		_, err := metrics.Samples(t.Context(), backend.Metric{Name: "up"}, time.Now().Add(-time.Minute), time.Now())
		return err == nil
	}, time.Minute, 20*time.Millisecond, "Prometheus did not become ready")
	return url, stop
}

func open(t *testing.T, url string, queries map[string]string) *prometheus.Metrics {
	t.Helper()
	client, err := api.NewClient(api.Config{Address: url})
	require.NoError(t, err)
	metrics, err := prometheus.New(prometheus.Config{Client: client, Queries: queries})
	require.NoError(t, err)
	return metrics
}

func TestConforms(t *testing.T) {
	backendtest.Metrics(t, func(t *testing.T, series []backendtest.Series) backend.Metrics {
		url, _ := start(t, series)
		return open(t, url, nil)
	})
}

func TestAgainstPrometheus(t *testing.T) {
	at := time.Now().Add(-time.Hour).Truncate(time.Minute).UTC()
	from, to := at.Add(-time.Second), at.Add(90*time.Second)
	depth := func(queue string, value float64) backendtest.Series {
		return backendtest.Series{
			Metric:  backend.Metric{Namespace: "jobs", Name: "depth", Labels: map[string]string{"queue": queue}},
			Samples: []backend.Sample{{Time: at, Value: value}},
		}
	}
	url, stop := start(t, []backendtest.Series{depth("a", 2), depth("b", 3), depth("nan", math.NaN()), depth("inf", math.Inf(1))})
	metrics := open(t, url, map[string]string{
		"jobs_total": `sum(jobs_depth{queue=~"a|b"})`, "doubled": "2 * jobs_depth", "one": "vector(1)", "broken": "sum(",
	})
	samples := func(t *testing.T, metric backend.Metric, from time.Time) []backend.Sample {
		t.Helper()
		found, err := metrics.Samples(t.Context(), metric, from, to)
		require.NoError(t, err)
		return found
	}
	twice := func(v float64) []backend.Sample {
		return []backend.Sample{{Time: at, Value: v}, {Time: at.Add(time.Minute), Value: v}}
	}

	t.Run("NaN and infinity are absent", func(t *testing.T) {
		assert.Empty(t, samples(t, depth("nan", 0).Metric, from))
		assert.Empty(t, samples(t, depth("inf", 0).Metric, from))
	})
	t.Run("a query is evaluated on whole steps", func(t *testing.T) {
		assert.Equal(t, twice(5), samples(t, backend.Metric{Namespace: "jobs", Name: "total"}, from))
	})
	t.Run("labels choose among a query's series", func(t *testing.T) {
		assert.Equal(t, twice(6), samples(t, backend.Metric{Name: "doubled", Labels: map[string]string{"queue": "b"}}, from))
	})
	t.Run("a query may pass the server's limit on points", func(t *testing.T) {
		assert.Len(t, samples(t, backend.Metric{Name: "one"}, to.Add(-21_000*time.Minute)), 21_000)
	})
	t.Run("names are text", func(t *testing.T) {
		assert.Empty(t, samples(t, backend.Metric{Name: `jobs_depth{queue="a"}`}, from))
	})
	t.Run("what cannot work is permanent", func(t *testing.T) {
		for _, name := range []string{"", "broken", "doubled", "jobs_depth"} {
			_, err := metrics.Samples(t.Context(), backend.Metric{Name: name}, from, to)
			assert.ErrorIs(t, err, backend.ErrPermanent, name)
		}
	})
	t.Run("an outage is an error that may pass", func(t *testing.T) {
		stop()
		found, err := metrics.Samples(t.Context(), depth("a", 0).Metric, from, to)
		require.Error(t, err)
		require.NotErrorIs(t, err, backend.ErrPermanent)
		assert.Empty(t, found)
	})
}

// answering returns the address of a server that always gives one answer.
func answering(t *testing.T, body string, saw func(query string)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		saw(r.FormValue("query"))
		_, _ = w.Write([]byte(body))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestOddLabelsAreQuoted(t *testing.T) {
	url := answering(t, `{"status":"success","data":{"resultType":"matrix","result":[]}}`, func(query string) {
		assert.Equal(t, `{__name__="a b","x=\"1\",y"="",z="\"}\n"}[1001ms]`, query)
	})
	metric := backend.Metric{Name: "a b", Labels: map[string]string{`x="1",y`: "", "z": "\"}\n"}}
	_, err := open(t, url, nil).Samples(t.Context(), metric, time.Unix(1, 0), time.Unix(2, 0))
	require.NoError(t, err)
}

func TestDoubtfulAnswerIsAnError(t *testing.T) {
	for want, body := range map[string]string{
		"a shard is down": `{"status":"success","warnings":["a shard is down"],"data":{"resultType":"matrix","result":[]}}`,
		"not a matrix":    `{"status":"success","data":{"resultType":"vector","result":[]}}`,
		"bad_response":    `<html>Sign in</html>`,
	} {
		_, err := open(t, answering(t, body, func(string) {}), nil).Samples(t.Context(), backend.Metric{Name: "up"}, time.Unix(1, 0), time.Unix(2, 0))
		assert.ErrorContains(t, err, want)
	}
}

func TestAdviceAmongTheWarningsIsNoError(t *testing.T) {
	url := answering(t, `{"status":"success","warnings":["PromQL info: metric might not be a counter"],
		"data":{"resultType":"matrix","result":[{"metric":{},"values":[[60,"12"]]}]}}`, func(string) {})
	samples, err := open(t, url, map[string]string{"load": "rate(hits[2m])"}).Samples(t.Context(), backend.Metric{Name: "load"}, time.Unix(0, 0), time.Unix(60, 0))
	require.NoError(t, err)
	assert.Equal(t, []backend.Sample{{Time: time.Unix(60, 0).UTC(), Value: 12}}, samples)
}

func TestConfigErrorsNameTheField(t *testing.T) {
	client, err := api.NewClient(api.Config{})
	require.NoError(t, err)
	for field, cfg := range map[string]prometheus.Config{
		"Client":       {},
		"Step":         {Client: client, Step: 60},
		`Queries["q"]`: {Client: client, Queries: map[string]string{"q": " "}},
	} {
		_, err := prometheus.New(cfg)
		assert.ErrorContains(t, err, field+": ")
	}
}
