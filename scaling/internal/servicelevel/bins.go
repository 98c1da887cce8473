package servicelevel

import "slices"

// bins holds the largest number in each bin of a histogram, in rising order.
type bins []int

// newBins returns n bins from first. Each ends growth times as high as the one
// before, and holds at least one whole number.
func newBins(first, n int, growth float64) bins {
	b := bins{first}
	for last := first; len(b) < n; b = append(b, last) {
		last = max(last+1, int(float64(last)*growth))
	}
	return b
}

// of returns the bin for a number. The end bins take what lies beyond them.
func (b bins) of(n int) int {
	i, _ := slices.BinarySearch(b, n)
	return min(i, len(b)-1)
}

// width returns how many whole numbers bin i holds.
func (b bins) width(i int) float64 {
	if i == 0 {
		return 1
	}
	return float64(b[i] - b[i-1])
}
