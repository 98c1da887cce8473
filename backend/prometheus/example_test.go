package prometheus_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/prometheus/client_golang/api"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/backend/prometheus"
)

func Example() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { // stands in for Prometheus
		_, _ = fmt.Fprint(w, `{"status":"success","data":{"resultType":"matrix","result":[{"metric":{},"values":[[60,"12"],[120,"NaN"]]}]}}`)
	}))

	client, err := api.NewClient(api.Config{Address: server.URL})
	if err != nil {
		log.Fatal(err)
	}
	metrics, err := prometheus.New(prometheus.Config{
		Client:  client,
		Queries: map[string]string{"request_rate": "sum(rate(http_requests_total[2m]))"},
	})
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println(metrics.Samples(context.Background(), backend.Metric{Name: "request_rate"}, time.Unix(0, 0), time.Unix(120, 0)))
	server.Close()
	// Output: [{1970-01-01 00:01:00 +0000 UTC 12}] <nil>
}
