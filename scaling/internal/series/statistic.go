package series

import (
	"slices"
	"strconv"
	"strings"

	"github.com/fleetkit/fleetkit/scaling/internal/units"
)

// Statistic reduces the samples of one period to a datapoint. The zero value
// means Average.
type Statistic string

// The statistics that a [Summary] can compute.
const (
	Average     Statistic = "average"
	Minimum     Statistic = "minimum"
	Maximum     Statistic = "maximum"
	Sum         Statistic = "sum"
	SampleCount Statistic = "sample-count"
)

// Percentile returns the statistic's rank from 0 to 100, if it is a percentile.
func (s Statistic) Percentile() (float64, bool) {
	digits, ok := strings.CutPrefix(string(s), "p")
	if !ok {
		return 0, false
	}
	p, err := strconv.ParseFloat(digits, 64)
	return p, err == nil && p >= 0 && p <= 100
}

// Simple reports whether a [Summary] is enough to compute the statistic.
func (s Statistic) Simple() bool {
	return slices.Contains([]Statistic{"", Average, Minimum, Maximum, Sum, SampleCount}, s)
}

// Summary accumulates values without keeping them. Setting Count to zero empties it.
type Summary struct {
	Count            int
	sum, least, most float64
}

// Add takes one more value.
func (s *Summary) Add(v float64) {
	if s.Count == 0 {
		s.sum, s.least, s.most = v, v, v
	} else {
		s.sum, s.least, s.most = s.sum+v, min(s.least, v), max(s.most, v)
	}
	s.Count++
}

// Value returns a simple statistic of the values.
func (s *Summary) Value(stat Statistic) float64 {
	switch stat {
	case Minimum:
		return s.least
	case Maximum:
		return s.most
	case Sum:
		return s.sum
	case SampleCount:
		return float64(s.Count)
	}
	return s.sum / float64(s.Count)
}

// NearestRank sorts values and returns percentile p of them.
func NearestRank(values []float64, p float64) float64 {
	slices.Sort(values)
	return values[max(units.Ceil(p*float64(len(values))/100), 1)-1]
}

// SignificantSamples is how many samples put ten beyond percentile p. The
// extremes are a minimum and a maximum, which any sample supports.
func SignificantSamples(p float64) int {
	tail := min(p, 100-p)
	if tail == 0 {
		return 1
	}
	return units.Ceil(1000 / tail)
}
