package tracking_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/fleetkit/fleetkit/backend"
	"github.com/fleetkit/fleetkit/scaling/internal/tracking"
)

func TestALateSampleIsWeighedAgainstTheCapacityOfItsTime(t *testing.T) {
	const delay = 5
	w := tracking.NewWindow(tracking.Config{Metric: backend.Metric{Name: "cpu"}, Target: 50, InRatio: 0.9, OutWindow: 2 * time.Minute, InWindow: 3 * time.Minute})
	// A load for 8 lands on 4, which become 8 in minute 7.
	ready := []int{4, 4, 4, 4, 4, 4, 4, 8, 8, 8, 8, 8, 8, 8}
	var findings []byte
	for now := range ready {
		w.Advance(time.Minute, delay*time.Minute, ready[now])
		if now >= delay {
			w.Add(delay*time.Minute, 400/float64(ready[now-delay]))
		}
		finding, need := w.Assess()
		findings = append(findings, map[tracking.Finding]byte{tracking.NoData: '-', tracking.Steady: 's', tracking.High: 'H'}[finding])
		if finding == tracking.High {
			assert.Equal(t, 8, need, "minute %d", now)
		}
	}
	assert.Equal(t, "-----sHHHHHHss", string(findings))
	assert.Equal(t, "cpu 50 is between 45 and 50 (reported 5 min late)", w.Explain())
}
