package offload

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

func TestBlockCovarianceMatchesExampleCovariance(t *testing.T) {
	random, names, blockIndexes := rand.New(rand.NewPCG(1, 2)), ListFeatureNames(), []int{1, 2, 3, 40, 499}
	var examples []example
	var rows []float64
	for i := range 2500 {
		e := example{map[string]float64{"p95_ms": 1e4 + random.Float64(), "load": random.NormFloat64(), "gets": 0.1 * float64(min(i, 1))}, random.IntN(2)}
		if examples = append(examples, e); slices.Contains(blockIndexes, i%maxSampleBlocks) {
			for _, name := range names {
				rows = append(rows, e.features[name])
			}
			rows = append(rows, float64(e.label))
		}
	}
	var expected mat.SymDense
	stat.CovarianceMatrix(&expected, mat.NewDense(len(rows)/(len(names)+1), len(names)+1, rows), nil)
	actual, gets := newSampleBlocks(examples).computeCovariance(blockIndexes), slices.Index(names, "gets")
	require.True(t, mat.EqualApprox(&expected, actual, 1e-9))
	require.Zero(t, actual.At(gets, gets))
}
