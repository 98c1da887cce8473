package forecast

import (
	"math"
	"slices"
)

// maxInputs is the most inputs that a regression may have.
const maxInputs = max(changeInputs, spreadInputs)

// ridge is a weighted least-squares regression that forgets, and is pulled
// toward prior weights while it has little evidence.
type ridge struct {
	// Gram holds the lower triangle of Σ w·x·xᵀ, row by row, and Moment Σ w·x·y.
	Gram    [maxInputs * (maxInputs + 1) / 2]float64
	Moment  [maxInputs]float64
	Weights [maxInputs]float64
}

func dot(a, b []float64) (sum float64) {
	b = b[:len(a)]
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}

// row returns row i of a packed lower triangle.
func row(triangle []float64, i int) []float64 { return triangle[i*(i+1)/2:][:i+1] }

func (r *ridge) predict(x []float64) float64 { return dot(x, r.Weights[:]) }

// add takes one example. It has no effect on predictions until solve.
func (r *ridge) add(x []float64, y, weight float64) {
	for i, xi := range x {
		xi *= weight
		r.Moment[i] += xi * y
		gram := row(r.Gram[:], i)
		for j, xj := range x[:len(gram)] {
			gram[j] += xi * xj
		}
	}
}

// solve refits the weights by Cholesky factorization, then scales the evidence
// by keep. pull is the weight of the prior, in examples.
func (r *ridge) solve(prior []float64, pull, keep float64) {
	// shrink adds to the pull in proportion to the evidence, which keeps the
	// system well conditioned when inputs move together.
	const shrink = 1e-3
	var factor [len(r.Gram)]float64
	w := r.Weights[:len(prior)]
	for i := range w {
		gram, fi := row(r.Gram[:], i), row(factor[:], i)
		for j := range i {
			fj := row(factor[:], j)
			fi[j] = (gram[j] - dot(fi[:j], fj)) / fj[j]
		}
		penalty := pull + shrink*gram[i]
		fi[i] = math.Sqrt(gram[i] + penalty - dot(fi[:i], fi))
		w[i] = (r.Moment[i] + penalty*prior[i] - dot(fi[:i], w)) / fi[i]
		r.Moment[i] *= keep
		for j := range gram {
			gram[j] *= keep
		}
	}
	for i := range slices.Backward(w) {
		fi := row(factor[:], i)
		w[i] /= fi[i]
		for j := range i {
			w[j] -= fi[j] * w[i]
		}
	}
}
