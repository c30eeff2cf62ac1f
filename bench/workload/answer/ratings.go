package answer

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"heddle/bench/workload/data"
)

// parseRatings parses "rater_stars,..." into a map from rater to stars.
func parseRatings(list string) map[int]int {
	stars := map[int]int{}
	for rating := range strings.SplitSeq(list, ",") {
		stars[parseInt(getField(rating, "_", 0))] = parseInt(getField(rating, "_", 1))
	}
	return stars
}

// MovieHistogramQuery counts movies by mean rating. Each bin is labeled with its upper bound.
var MovieHistogramQuery = Query{EmitRows: func(input []data.File, emit func(string)) {
	bins := map[string]int{}
	for row := range iterateLines(input...) {
		sum, ratings := 0.0, parseRatings(getField(row, ":", 1))
		for _, stars := range ratings {
			sum += float64(stars)
		}
		edge := 1.5
		for edge <= sum/float64(len(ratings)) {
			edge += 0.5
		}
		bins[fmt.Sprintf("%.1f", edge)]++
	}
	emitCounts(bins, emit)
}}

// RatingHistogramQuery counts the occurrences of each rating value.
var RatingHistogramQuery = Query{EmitRows: func(input []data.File, emit func(string)) {
	bins := map[string]int{}
	for row := range iterateLines(input...) {
		for _, stars := range parseRatings(getField(row, ":", 1)) {
			bins[strconv.Itoa(stars)]++
		}
	}
	emitCounts(bins, emit)
}}

type clusterMember struct {
	row string
	// similarity is in millionths.
	similarity int
}

// assignClusters calls visit with each movie's nearest cluster. The last file of input holds the centroids, in cluster order.
func assignClusters(input []data.File, visit func(cluster int, m clusterMember)) {
	var centroids []map[int]int
	for row := range input[len(input)-1].Rows {
		centroids = append(centroids, parseRatings(strings.Fields(string(row))[4]))
	}
	for row := range iterateLines(input...) {
		movie := parseRatings(getField(row, ":", 1))
		var similarities []int
		for _, centroid := range centroids {
			similarities = append(similarities, computeCosineSimilarity(movie, centroid))
		}
		best := slices.Max(similarities)
		visit(slices.Index(similarities, best), clusterMember{row, best})
	}
}

func computeCosineSimilarity(a, b map[int]int) int {
	var ab, aa, bb int
	for rater, x := range a {
		if y, shared := b[rater]; shared {
			ab, aa, bb = ab+x*y, aa+x*x, bb+y*y
		}
	}
	if ab == 0 {
		return 0
	}
	return int(math.Round(1e6 * float64(ab) / math.Sqrt(float64(aa*bb))))
}

// ClassificationQuery emits the cluster of each movie.
var ClassificationQuery = Query{EmitRows: func(input []data.File, emit func(string)) {
	assignClusters(input, func(cluster int, m clusterMember) { emit(fmt.Sprintf("%d\t%s", cluster, getField(m.row, ":", 0))) })
}}

// KMeansQuery emits each movie's row keyed by cluster, and the new centroid of each cluster.
var KMeansQuery = Query{EmitRows: func(input []data.File, emit func(string)) {
	clusters, sums := map[int][]clusterMember{}, map[int]int{}
	assignClusters(input, func(cluster int, m clusterMember) {
		emit(fmt.Sprintf("%d\t%s", cluster, m.row))
		clusters[cluster] = append(clusters[cluster], m)
		sums[cluster] += m.similarity
	})
	for cluster, members := range clusters {
		computeDistanceToMean := func(m clusterMember) float64 { return math.Abs(float64(m.similarity*len(members) - sums[cluster])) }
		best := slices.MinFunc(members, func(a, b clusterMember) int {
			return cmp.Or(cmp.Compare(computeDistanceToMean(a), computeDistanceToMean(b)), cmp.Compare(a.row, b.row))
		})
		movie, ratings, _ := strings.Cut(best.row, ":")
		emit(fmt.Sprintf("%d\t%d.%06d %s %d %s", cluster, best.similarity/1e6, best.similarity%1e6, movie, strings.Count(ratings, "_"), ratings))
	}
}}
