package task

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
)

type rating struct{ rater, stars int64 }

// appendRatings parses text in the format "rater_stars,rater_stars,...".
func appendRatings(ratings []rating, text []byte) ([]rating, error) {
	ratings = slices.Grow(ratings, min(bytes.Count(text, []byte(",")), len(text)/len("1_5,"))+1)
	for item := range bytes.SplitSeq(text, []byte(",")) {
		if item = bytes.TrimSpace(item); len(item) == 0 {
			continue
		}
		id, stars, _ := cutLast(item, '_')
		rater, err := parseInt("rater", id)
		if err != nil || len(stars) != 1 || stars[0] < '1' || stars[0] > '5' {
			return nil, fmt.Errorf("%.40q is not a rater ID, an underscore and a rating from 1 to 5", item)
		}
		ratings = append(ratings, rating{rater, int64(stars[0] - '0')})
	}
	return ratings, nil
}

// forEachMovie skips rows without a colon, as PUMA does. It returns an error if there are several rows and none has a colon.
func forEachMovie(s *stream, visit func(movie []byte, ratings []rating)) (err error) {
	var ratings []rating
	var rows, movies int
	for ; s.nextRow(); rows++ {
		movie, text, found := bytes.Cut(s.row, []byte(":"))
		if !found {
			continue
		}
		// The shuffle would treat a tab as a field separator.
		if bytes.IndexByte(bytes.TrimRight(s.row, "\t "), '\t') >= 0 {
			return fmt.Errorf("expected movie:rater_rating,rater_rating with no tab, got %.40q", s.row)
		}
		movie = bytes.TrimSpace(movie)
		if _, err := parseInt("movie", movie); err != nil {
			return err
		}
		if ratings, err = appendRatings(ratings[:0], text); err != nil {
			return err
		}
		movies++
		if len(ratings) > 0 {
			visit(movie, ratings)
		}
	}
	// A single row without a colon is allowed: a split may contain only a title row.
	if movies == 0 && rows > 1 {
		return fmt.Errorf("no row matches movie:rater_rating,rater_rating among %d input rows", rows)
	}
	return nil
}

func binMovies(s *stream) error {
	var halfStarBins [11]int64
	err := forEachMovie(s, func(_ []byte, ratings []rating) {
		var sum int64
		for _, r := range ratings {
			sum += r.stars
		}
		halfStarBins[2*sum/int64(len(ratings))]++
	})
	// Each bin is labeled with its upper bound.
	writeBins(s, halfStarBins[:], func(bin int) string { return fmt.Sprintf("%.1f", float64(bin+1)/2) })
	return err
}

func binRatings(s *stream) error {
	var stars [6]int64
	err := forEachMovie(s, func(_ []byte, ratings []rating) {
		for _, r := range ratings {
			stars[r.stars]++
		}
	})
	writeBins(s, stars[:], strconv.Itoa)
	return err
}

func writeBins(s *stream, counts []int64, formatBin func(bin int) string) {
	for bin, count := range counts {
		if count > 0 {
			s.printf("%s\t%d\n", formatBin(bin), count)
		}
	}
}
