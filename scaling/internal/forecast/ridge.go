package forecast

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
)

// maxInputs is the most inputs that a regression may have.
const maxInputs = max(changeInputs, spreadInputs, rateInputs)

// ridge is a weighted least-squares regression that forgets, and is pulled
// toward prior weights while it has little evidence.
type ridge struct {
	// Gram holds the lower triangle of Σ w·x·xᵀ, row by row, and Moment Σ w·x·y.
	Gram    [maxInputs * (maxInputs + 1) / 2]float64
	Moment  [maxInputs]float64
	Weights [maxInputs]float64
}

// row returns row i of a packed lower triangle.
func row(triangle []float64, i int) []float64 { return triangle[i*(i+1)/2:][:i+1] }

func (r *ridge) predict(x []float64) float64 { return floats.Dot(x, r.Weights[:len(x)]) }

// add takes one example. It has no effect on predictions until solve.
func (r *ridge) add(x []float64, y, weight float64) {
	for i, xi := range x {
		xi *= weight
		r.Moment[i] += xi * y
		floats.AddScaled(row(r.Gram[:], i), xi, x[:i+1])
	}
}

// solve refits the weights, then scales the evidence by keep. pull is the weight
// of the prior, in examples.
func (r *ridge) solve(prior []float64, pull, keep float64) {
	// shrink adds to the pull in proportion to the evidence, which keeps the
	// system well conditioned when inputs move together.
	const shrink = 1e-3
	n := len(prior)
	gram := blas64.Symmetric{Uplo: blas.Lower, N: n, Stride: n, Data: make([]float64, n*n)}
	weights := blas64.General{Rows: n, Cols: 1, Stride: 1, Data: make([]float64, n)}
	for i := range n {
		copy(gram.Data[i*n:], row(r.Gram[:], i))
		penalty := pull + shrink*gram.Data[i*n+i]
		gram.Data[i*n+i] += penalty
		weights.Data[i] = r.Moment[i] + penalty*prior[i]
	}
	if factor, ok := lapack64.Potrf(gram); ok {
		lapack64.Potrs(factor, weights)
		copy(r.Weights[:], weights.Data)
	}
	floats.Scale(keep, r.Gram[:])
	floats.Scale(keep, r.Moment[:])
}
