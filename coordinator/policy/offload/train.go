package offload

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

const (
	foldCount = 10
	// Defaults of RandomizedLasso in the scikit-learn version that the paper used.
	resampleCount, resampleFraction, scalingFactor, selectionThreshold = 200, 0.75, 0.5, 0.25
	// lassoPenalty is a fraction of the smallest penalty at which all coefficients are 0.
	lassoPenalty  = 0.1
	maxIterations = 100
)

// example holds one sample's features. label is 1 if the next sample violated the SLA.
type example struct {
	features map[string]float64
	label    int
}

func buildExamples(samples []Sample) (examples []example) {
	for i := 1; i < len(samples); i++ {
		features, known := samples[i-1].extractFeatures()
		if gap := samples[i].Time.Sub(samples[i-1].Time); known && gap > 0 && gap < 2*time.Second {
			e := example{features: features}
			if samples[i].DescribeViolation() != "" {
				e.label = 1
			}
			examples = append(examples, e)
		}
	}
	return examples
}

// TrainModel selects features, fits a model, and cross-validates both steps. It is deterministic.
func TrainModel(samples []Sample) (Model, error) {
	examples, random := buildExamples(samples), rand.New(rand.NewPCG(1, 1))
	random.Shuffle(len(examples), func(i, j int) { examples[i], examples[j] = examples[j], examples[i] })
	// Sorting by label stratifies the round-robin assignment to folds.
	slices.SortStableFunc(examples, func(a, b example) int { return a.label - b.label })
	compliantCount, _ := slices.BinarySearchFunc(examples, 1, func(e example, label int) int { return e.label - label })
	if violationCount := len(examples) - compliantCount; min(compliantCount, violationCount) < foldCount {
		return Model{}, fmt.Errorf("insufficient training data: %d samples meet the SLA and %d violate it, expected at least %d of each: sample for longer, under both light and heavy load", compliantCount, violationCount, foldCount)
	}
	m := selectAndFitModel(examples, random)
	v := Validation{SampleCount: len(examples), MajorityAccuracy: float64(max(compliantCount, len(examples)-compliantCount)) / float64(len(examples))}
	for fold := range foldCount {
		var training, holdout []example
		for i, e := range examples {
			if i%foldCount == fold {
				holdout = append(holdout, e)
			} else {
				training = append(training, e)
			}
		}
		foldModel := selectAndFitModel(training, random)
		for _, e := range holdout {
			v.Confusion[e.label][int(math.Round(foldModel.predictProbability(e.features)))]++
		}
	}
	v.Accuracy = float64(v.Confusion[0][0]+v.Confusion[1][1]) / float64(v.SampleCount)
	m.Validation = v
	return m, nil
}

func selectAndFitModel(examples []example, random *rand.Rand) Model {
	scores := computeStabilityScores(examples, random)
	m := fitLogisticRegression(examples, slices.DeleteFunc(ListFeatureNames(), func(name string) bool { return scores[name] < selectionThreshold }))
	m.Stability = scores
	return m
}

// computeStabilityScores runs stability selection: a lasso on resampleCount resamples, with randomly scaled penalties (Meinshausen and Bühlmann, 2010).
func computeStabilityScores(examples []example, random *rand.Rand) map[string]float64 {
	names := ListFeatureNames()
	blocks, selected := newSampleBlocks(examples), make([]int, len(names))
	for range resampleCount {
		covariance := blocks.computeCovariance(random.Perm(len(blocks))[:int(resampleFraction*float64(len(blocks)))])
		for j, coefficient := range fitLasso(covariance, random) {
			if coefficient != 0 {
				selected[j]++
			}
		}
	}
	scores := map[string]float64{}
	for j, name := range names {
		scores[name] = float64(selected[j]) / resampleCount
	}
	return scores
}

// fitLasso regresses the last variable on the others by coordinate descent. Penalties scale with standard deviation, and a random half are divided by scalingFactor.
func fitLasso(covariance *mat.SymDense, random *rand.Rand) []float64 {
	labelIndex := covariance.SymmetricDim() - 1
	coefficients, penalties, maxCorrelation := make([]float64, labelIndex), make([]float64, labelIndex), 0.0
	for j := range labelIndex {
		if penalties[j] = math.Sqrt(covariance.At(j, j)); penalties[j] > 0 {
			maxCorrelation = max(maxCorrelation, math.Abs(covariance.At(j, labelIndex))/penalties[j])
		}
		if random.IntN(2) == 0 {
			penalties[j] /= scalingFactor
		}
	}
	floats.Scale(lassoPenalty*maxCorrelation, penalties)
	for range maxIterations {
		for j := range labelIndex {
			if penalties[j] == 0 {
				continue
			}
			coefficients[j] = 0
			residual := covariance.At(j, labelIndex)
			for k, other := range coefficients {
				residual -= other * covariance.At(j, k)
			}
			coefficients[j] = math.Copysign(max(math.Abs(residual)-penalties[j], 0), residual) / covariance.At(j, j)
		}
	}
	return coefficients
}

// fitLogisticRegression minimizes the log loss with an L2 penalty (C = 1, scikit-learn's default) by Newton's method.
func fitLogisticRegression(examples []example, names []string) Model {
	size := len(names) + 1
	rows := mat.NewDense(len(examples), size, nil)
	for i, e := range examples {
		rows.Set(i, 0, 1)
		for j, name := range names {
			rows.Set(i, j+1, e.features[name])
		}
	}
	computeLoss := func(weights *mat.VecDense) float64 {
		total := (mat.Dot(weights, weights) - math.Pow(weights.AtVec(0), 2)) / 2
		for i, e := range examples {
			negativeMargin := floats.Dot(rows.RawRowView(i), weights.RawVector().Data) * float64(1-2*e.label)
			total += max(negativeMargin, 0) + math.Log1p(math.Exp(-math.Abs(negativeMargin)))
		}
		return total
	}
	weights := mat.NewVecDense(size, nil)
	for range maxIterations {
		gradient, hessian := mat.NewVecDense(size, nil), mat.NewSymDense(size, nil)
		for j := 1; j < size; j++ {
			gradient.SetVec(j, weights.AtVec(j))
			hessian.SetSym(j, j, 1)
		}
		for i, e := range examples {
			row := rows.RawRowView(i)
			probability := computeSigmoid(floats.Dot(row, weights.RawVector().Data))
			floats.AddScaled(gradient.RawVector().Data, probability-float64(e.label), row)
			addOuterProduct(hessian, probability*(1-probability), row)
		}
		var step, next mat.VecDense
		// SolveVec fails only if hessian is numerically singular, so no Newton step is reliable. weights has the lowest loss so far, and is the result.
		if step.SolveVec(hessian, gradient) != nil || mat.Dot(&step, gradient) < 1e-12 {
			break
		}
		before := computeLoss(weights)
		if mat.Dot(&step, gradient) < 1e-10*before {
			// Skip the line search: the improvement is below the rounding error of the loss.
			weights.SubVec(weights, &step)
			break
		}
		// Backtracking line search: a full Newton step can overshoot far from the optimum.
		for length := 1.0; length > 1e-9; length /= 2 {
			if next.AddScaledVec(weights, -length, &step); computeLoss(&next) <= before {
				weights.CopyVec(&next)
				break
			}
		}
	}
	m := Model{Format: modelFormat, Intercept: weights.AtVec(0), Coefficients: map[string]float64{}}
	for j, name := range names {
		m.Coefficients[name] = weights.AtVec(j + 1)
	}
	return m
}

// maxSampleBlocks bounds the cost of one resample, regardless of the number of examples.
const maxSampleBlocks = 1000

// sampleBlocks are the units of resampling. Each is the sum, over its examples, of the outer product of the vector (features, label, 1).
type sampleBlocks []*mat.SymDense

func newSampleBlocks(examples []example) sampleBlocks {
	names := ListFeatureNames()
	blocks, row := make(sampleBlocks, min(len(examples), maxSampleBlocks)), make([]float64, len(names)+2)
	for i := range blocks {
		blocks[i] = mat.NewSymDense(len(row), nil)
	}
	for i, e := range examples {
		for j, name := range names {
			// Subtracting the first example reduces rounding error and preserves the covariance.
			row[j] = e.features[name] - examples[0].features[name]
		}
		row[len(names)], row[len(names)+1] = float64(e.label), 1
		addOuterProduct(blocks[i%len(blocks)], 1, row)
	}
	return blocks
}

func addOuterProduct(sums *mat.SymDense, weight float64, row []float64) {
	blas64.Syr(weight, blas64.Vector{N: len(row), Inc: 1, Data: row}, sums.RawSymmetric())
}

// computeCovariance returns the covariance matrix of the features and the label, over the blocks at blockIndexes.
func (blocks sampleBlocks) computeCovariance(blockIndexes []int) *mat.SymDense {
	const epsilon = 1e-12
	constantIndex := blocks[0].SymmetricDim() - 1
	sums, covariance := mat.NewSymDense(constantIndex+1, nil), mat.NewSymDense(constantIndex, nil)
	for _, i := range blockIndexes {
		floats.Add(sums.RawSymmetric().Data, blocks[i].RawSymmetric().Data)
	}
	count := sums.At(constantIndex, constantIndex)
	for j := range constantIndex {
		for k := j; k < constantIndex; k++ {
			// The variance of a constant feature must be exactly 0, despite rounding error.
			if centered := sums.At(j, k) - sums.At(j, constantIndex)*sums.At(k, constantIndex)/count; j != k || centered > epsilon*sums.At(j, j) {
				covariance.SetSym(j, k, centered/(count-1))
			}
		}
	}
	return covariance
}
