package data

import (
	"encoding/binary"
	"fmt"
)

const (
	vocabularySize = 100_000
	raterCount     = 2_000
	// RecordBytes is the row size of GenerateRecords and GenerateNumbered.
	RecordBytes = 100
	// CentroidsFile is the side file of GenerateRatings. Hadoop excludes it from the input because of the "_" prefix.
	CentroidsFile = "_centroids"
)

// appendWord appends the word with the given index. As in natural language, frequent (low-index) words are shorter.
func appendWord(row []byte, word int) []byte {
	return appendEightLetters(row, hashInt(word)>>4^hashInt(word)>>32)[:len(row)+min(8, 3+word/50)]
}

// GenerateText generates lines of words. The Zipf exponent is 1+skew, so a skew of 0 resembles natural language.
func GenerateText(parts []Part, skew float64) []File {
	return generateLineFiles(parts, 1+skew, func(row []byte, d *generatorState) []byte {
		for range 1 + d.IntN(20) {
			row = append(appendWord(row, d.sampleKey(vocabularySize)), ' ')
		}
		return row[:len(row)-1]
	})
}

// GenerateSequenceCounts generates rows in the output format of Sequence-Count. Each sequence occurs in about 8 files.
func GenerateSequenceCounts(parts []Part, skew float64) []File {
	const rowBytes = 45
	sequences := 1 + sumPartBytes(parts)/rowBytes/8
	return generateLineFiles(parts, skew, func(row []byte, d *generatorState) []byte {
		sequence := d.sampleKey(sequences)
		for word := range 3 {
			row = append(appendWord(row, 3*sequence+word), '|')
		}
		return fmt.Appendf(row, "file%d-%d\t%d", d.partIndex, d.rowCount, 1+d.IntN(1+d.IntN(200)))
	})
}

// GenerateRecords generates TeraSort input: a 10-byte key and a 90-byte value, with no line terminator.
func GenerateRecords(parts []Part, skew float64) []File {
	return generateFiles(parts, skew, RecordBytes, func(row []byte, d *generatorState) []byte {
		row = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint16(row, uint16(d.sampleKey(1<<16))), d.Uint64())
		return appendLetters(row, d, RecordBytes-len(row))
	})
}

// GenerateCandidates generates rows of 6 items; about 3 rows have the same 5-item prefix. The last item has only
// lastItems distinct values, since skew would otherwise make the output size quadratic in the input size.
func GenerateCandidates(parts []Part, skew float64) []File {
	const rowBytes, lastItems = 54, 30
	prefixCount := 1 + sumPartBytes(parts)/rowBytes/3
	return generateLineFiles(parts, skew, func(row []byte, d *generatorState) []byte {
		prefix := d.sampleKey(prefixCount)
		for item := range 5 {
			row = append(appendWord(row, vocabularySize+5*prefix+item), ',')
		}
		return appendWord(row, vocabularySize-1-d.IntN(lastItems))
	})
}

// GenerateEdges generates a graph as "from,to" rows with a mean out-degree of about 7. skew applies to the destination vertex.
func GenerateEdges(parts []Part, skew float64) []File {
	const rowBytes = 14
	vertices := 1 + sumPartBytes(parts)/rowBytes/7
	return generateLineFiles(parts, skew, func(row []byte, d *generatorState) []byte {
		return appendNumber(append(appendNumber(row, d.IntN(vertices)), ','), d.sampleKey(vertices))
	})
}

// GenerateRatings generates "movie:rater_rating,..." rows and 16 centroids. skew applies to the raters and biases ratings toward 5.
func GenerateRatings(parts []Part, skew float64) []File {
	const clusters, moviesInPart = 16, 100_000_000
	movies := generateLineFiles(parts, skew, func(row []byte, d *generatorState) []byte {
		row, _ = appendRatings(append(appendNumber(row, d.partIndex*moviesInPart+d.rowCount+1), ':'), d, 1+d.IntN(200))
		return row
	})
	centroids := generateLineFiles([]Part{{64 << 10, ^parts[0].Seed}}, skew, func(row []byte, d *generatorState) []byte {
		ratings, count := appendRatings(nil, d, 300)
		if d.rowCount == clusters-1 {
			d.remainingBytes = 0 // Stop after the last centroid.
		}
		return fmt.Appendf(row, "%d 1.0 %d %d %s", d.rowCount, d.rowCount+1, count, ratings)
	})
	centroids[0].Name = CentroidsFile
	return append(movies, centroids...)
}

func appendRatings(row []byte, d *generatorState, attempts int) (_ []byte, count int) {
	var rated [raterCount]bool
	// Each movie has its own rating range; otherwise all means would be near 3.
	lowest := 5 - d.sampleKey(5)
	highest := lowest + d.IntN(6-lowest)
	if d.skew == 0 && d.IntN(2) == 0 {
		lowest, highest = 6-highest, 6-lowest
	}
	for ; attempts > 0 && int64(len(row)+len("1999_5,")) <= d.remainingBytes; attempts-- {
		if rater := d.sampleKey(raterCount); !rated[rater] {
			row = append(appendNumber(row, rater), '_', byte('0'+lowest+d.IntN(highest-lowest+1)), ',')
			rated[rater] = true
			count++
		}
	}
	return row[:len(row)-1], count
}

// GenerateNumbered generates replay input: rows of RecordBytes whose keys end in a serial number that is consecutive across files.
func GenerateNumbered(parts []Part, _ float64) []File {
	firstSerials := make([]int, len(parts))
	for i := 1; i < len(parts); i++ {
		firstSerials[i] = firstSerials[i-1] + int(parts[i-1].Bytes/RecordBytes)
	}
	return generateFiles(parts, 0, RecordBytes, func(row []byte, d *generatorState) []byte {
		row = fmt.Appendf(appendLetters(row, d, 10), "%012d\t", firstSerials[d.partIndex]+d.rowCount)
		return append(appendLetters(row, d, RecordBytes-1-len(row)), '\n')
	})
}
