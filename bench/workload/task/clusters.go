package task

import (
	"bufio"
	"bytes"
	"fmt"
	"math"
	"os"
	"strconv"
)

const (
	maxClusters = 16
	// Similarities are integers in millionths, so that ties and sums are independent of row order.
	million = 1_000_000
)

type centroids struct {
	// lowestCluster receives the movies with zero similarity to all centroids.
	lowestCluster int
	// stars maps a rater to its rating in each cluster's centroid, or 0 if there is none.
	stars map[int64][maxClusters]uint8
}

// readCentroids reads the PUMA centroids file args[0]. Its columns are cluster, similarity, movie, rating count and ratings.
func readCentroids(args []string) (c centroids, err error) {
	if len(args) != 1 {
		return c, fmt.Errorf("expected 1 argument: the centroids file, got %d", len(args))
	}
	file, err := os.Open(args[0])
	if err != nil {
		return c, err
	}
	defer file.Close()
	c = centroids{lowestCluster: maxClusters, stars: map[int64][maxClusters]uint8{}}
	var seen [maxClusters]bool
	rows := bufio.NewScanner(file)
	rows.Buffer(nil, maxRowBytes)
	for line := 1; rows.Scan(); line++ {
		fields := bytes.Fields(bytes.TrimPrefix(rows.Bytes(), []byte("\uFEFF")))
		if len(fields) == 0 {
			continue
		}
		cluster, err := strconv.Atoi(string(fields[0]))
		if len(fields) != 5 || err != nil || cluster < 0 || cluster >= maxClusters || seen[cluster] {
			return c, fmt.Errorf("%s: line %d: expected a unique cluster from 0 to %d, a similarity, a movie, a count and ratings, separated by spaces, got %.80q",
				args[0], line, maxClusters-1, rows.Bytes())
		}
		if err := c.addCentroid(cluster, fields[3], fields[4]); err != nil {
			return c, fmt.Errorf("%s: line %d: %w", args[0], line, err)
		}
		seen[cluster] = true
	}
	if rows.Err() != nil {
		return c, fmt.Errorf("%s: %w", args[0], rows.Err())
	}
	if c.lowestCluster == maxClusters {
		return c, fmt.Errorf("%s contains no centroids", args[0])
	}
	return c, nil
}

func (c *centroids) addCentroid(cluster int, count, text []byte) error {
	ratings, err := appendRatings(nil, text)
	if err != nil {
		return err
	}
	if string(count) != strconv.Itoa(len(ratings)) {
		return fmt.Errorf("rating count is %.20q, but the row has %d ratings", count, len(ratings))
	}
	for _, r := range ratings {
		if stars := c.stars[r.rater]; stars[cluster] == 0 {
			stars[cluster] = uint8(r.stars)
			c.stars[r.rater] = stars
		}
	}
	c.lowestCluster = min(c.lowestCluster, cluster)
	return nil
}

// findNearest returns the cluster with the highest cosine similarity over shared raters. Ties select the lowest cluster index.
func (c centroids) findNearest(ratings []rating) (cluster int, similarity int64) {
	var sums [maxClusters]struct{ product, movieTerm, centroidTerm int64 }
	for _, r := range ratings {
		for i, stars := range c.stars[r.rater] {
			if centroidTerm := int64(stars); centroidTerm > 0 {
				sums[i].product += r.stars * centroidTerm
				sums[i].movieTerm += r.stars * r.stars
				sums[i].centroidTerm += centroidTerm * centroidTerm
			}
		}
	}
	cluster = c.lowestCluster
	for i, sum := range sums {
		if sum.product > 0 {
			if cosine := int64(math.Round(float64(million*sum.product) / math.Sqrt(float64(sum.movieTerm*sum.centroidTerm)))); cosine > similarity {
				cluster, similarity = i, cosine
			}
		}
	}
	return cluster, similarity
}

func classifyMovies(s *stream) error {
	c, err := readCentroids(s.args)
	if err != nil {
		return err
	}
	return forEachMovie(s, func(movie []byte, ratings []rating) {
		cluster, _ := c.findNearest(ratings)
		s.printf("%d\t%s\n", cluster, movie)
	})
}

// assignMovies also emits per-cluster totals. They sort before the movie rows, so the reducer has the mean before the first movie.
func assignMovies(s *stream) error {
	c, err := readCentroids(s.args)
	if err != nil {
		return err
	}
	var totals [maxClusters]struct{ movies, similarity int64 }
	err = forEachMovie(s, func(_ []byte, ratings []rating) {
		cluster, similarity := c.findNearest(ratings)
		totals[cluster].movies++
		totals[cluster].similarity += similarity
		s.printf("%d\tmovie\t%d\t%s\n", cluster, similarity, s.row)
	})
	for cluster, total := range totals {
		if total.movies > 0 {
			s.printf("%d\tall\t%d\t%d\n", cluster, total.movies, total.similarity)
		}
	}
	return err
}

// selectCentroids emits each cluster's movies, then the movie closest to the mean similarity. Ties select the lexically first row.
func selectCentroids(s *stream) error {
	for cluster, rows := range s.iterateGroups() {
		var movies, total, bestSimilarity int64
		var best []byte
		computeDistance := func(similarity int64) int64 { return max(similarity*movies-total, total-similarity*movies) }
		for range rows {
			if string(s.getField(1)) == "all" {
				if err := s.addFields(2, &movies, &total); err != nil {
					return err
				}
				continue
			}
			similarity, err := parseInt("similarity", s.getField(2))
			if err != nil {
				return err
			}
			movie := s.getField(3)
			s.printf("%s\t%s\n", cluster, movie)
			if distanceDelta := computeDistance(similarity) - computeDistance(bestSimilarity); best == nil || distanceDelta < 0 || distanceDelta == 0 && bytes.Compare(movie, best) < 0 {
				best, bestSimilarity = append(best[:0], movie...), similarity
			}
		}
		id, text, _ := bytes.Cut(bytes.ReplaceAll(best, []byte(" "), nil), []byte(":"))
		ratings, err := appendRatings(nil, text)
		if err != nil {
			return err
		}
		s.printf("%s\t%.6f %s %d %s\n", cluster, float64(bestSimilarity)/million, id, len(ratings), text)
	}
	return nil
}
