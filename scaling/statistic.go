package scaling

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// Statistic reduces the samples of one period to a datapoint. The zero value
// means [Average].
type Statistic string

// The statistics, besides [Percentile].
const (
	Average     Statistic = "average"
	Minimum     Statistic = "minimum"
	Maximum     Statistic = "maximum"
	Sum         Statistic = "sum"
	SampleCount Statistic = "sample-count"
)

// Percentile returns the nearest-rank percentile p, from 0 to 100, which is
// written as in "p99.9".
func Percentile(p float64) Statistic { return Statistic("p" + strconv.FormatFloat(p, 'f', -1, 64)) }

// percentile returns the statistic's rank from 0 to 100, if it is a percentile.
func (s Statistic) percentile() (float64, bool) {
	digits, ok := strings.CutPrefix(string(s), "p")
	if !ok {
		return 0, false
	}
	p, err := strconv.ParseFloat(digits, 64)
	return p, err == nil && p >= 0 && p <= 100
}

// streams reports whether a summary is enough to compute the statistic.
func (s Statistic) streams() bool {
	return slices.Contains([]Statistic{"", Average, Minimum, Maximum, Sum, SampleCount}, s)
}

// summary accumulates values without keeping them.
type summary struct {
	sum, least, most float64
	count            int
}

func (s *summary) add(v float64) {
	if s.count == 0 {
		s.sum, s.least, s.most = v, v, v
	} else {
		s.sum, s.least, s.most = s.sum+v, min(s.least, v), max(s.most, v)
	}
	s.count++
}

func (s *summary) value(stat Statistic) float64 {
	switch stat {
	case Minimum:
		return s.least
	case Maximum:
		return s.most
	case Sum:
		return s.sum
	case SampleCount:
		return float64(s.count)
	}
	return s.sum / float64(s.count)
}

// nearestRank sorts values and returns percentile p of them.
func nearestRank(values []float64, p float64) float64 {
	slices.Sort(values)
	return values[max(ceilCapacity(p*float64(len(values))/100), 1)-1]
}

// significantSamples is how many samples put ten beyond percentile p. The
// extremes are a minimum and a maximum, which any sample supports.
func significantSamples(p float64) int {
	tail := math.Min(p, 100-p)
	if tail == 0 {
		return 1
	}
	return ceilCapacity(1000 / tail)
}
