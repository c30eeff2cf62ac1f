// Package data generates benchmark input. Each file has its own seed, so files can be generated in any order.
package data

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"math"
	"math/rand/v2"
	"strconv"
)

// MaxShortfallBytes bounds the difference between a file's requested and actual size, since rows are never truncated.
const MaxShortfallBytes = 200

// Part specifies the size and seed of one file.
type Part struct {
	Bytes int64
	Seed  uint64
}

// Generator returns one File per part, in order, followed by any side files that tasks read.
// skew is the exponent of the Zipf distribution of the keys.
type Generator func(parts []Part, skew float64) []File

// File is one file of an input.
type File struct {
	// Name is the path relative to the input directory.
	Name string
	// Bytes is the maximum file size.
	Bytes int64
	// Rows yields each row including its line terminator, if any. The slice is reused for the next row.
	Rows iter.Seq[[]byte]
}

// Write writes all rows to out.
func (f File) Write(out io.Writer) error {
	buffered := bufio.NewWriterSize(out, int(min(f.Bytes, 1<<20)))
	for row := range f.Rows {
		if _, err := buffered.Write(row); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

type generatorState struct {
	*rand.Rand
	skew           float64
	partIndex      int
	rowCount       int
	remainingBytes int64
}

// generateFiles calls appendRow for each part while at least rowBytes remain. A longer row must not exceed d.remainingBytes.
func generateFiles(parts []Part, skew float64, rowBytes int64, appendRow func(row []byte, d *generatorState) []byte) []File {
	result := make([]File, len(parts))
	for i, part := range parts {
		result[i] = File{fmt.Sprintf("part-%05d", i), part.Bytes, func(yield func([]byte) bool) {
			d := &generatorState{Rand: rand.New(rand.NewPCG(part.Seed, 0)), skew: skew, partIndex: i, remainingBytes: part.Bytes}
			for row := []byte(nil); d.remainingBytes >= rowBytes; d.rowCount++ {
				row = appendRow(row[:0], d)
				d.remainingBytes -= int64(len(row))
				if !yield(row) {
					return
				}
			}
		}}
	}
	return result
}

func generateLineFiles(parts []Part, skew float64, appendRow func(row []byte, d *generatorState) []byte) []File {
	return generateFiles(parts, skew, MaxShortfallBytes, func(row []byte, d *generatorState) []byte { return append(appendRow(row, d), '\n') })
}

func sumPartBytes(parts []Part) (total int) {
	for _, part := range parts {
		total += int(part.Bytes)
	}
	return total
}

// sampleKey returns a random integer in [0, n). A positive skew makes low values more frequent.
func (d *generatorState) sampleKey(n int) int {
	if d.skew == 0 {
		return d.IntN(n)
	}
	// Inverse transform sampling of the continuous Zipf distribution. rand.Zipf supports only exponents above 1.
	quantile, span := d.Float64(), math.Log(float64(n+1))
	logRank := quantile * span
	if power := 1 - d.skew; power != 0 {
		logRank = math.Log1p(quantile*math.Expm1(power*span)) / power
	}
	return min(int(math.Expm1(logRank)), n-1)
}

// appendLetters appends count random letters from "a" to "p", generated eight at a time.
func appendLetters(row []byte, d *generatorState, count int) []byte {
	end := len(row) + count
	for len(row) < end {
		row = appendEightLetters(row, d.Uint64())
	}
	return row[:end]
}

func appendEightLetters(row []byte, bits uint64) []byte {
	return binary.LittleEndian.AppendUint64(row, bits&0x0f0f0f0f0f0f0f0f+0x6161616161616161)
}

// hashInt is a multiplicative hash that maps each n to a distinct value.
func hashInt(n int) uint64 { return uint64(n+1) * 0x9e3779b97f4a7c15 }

func appendNumber(row []byte, n int) []byte { return strconv.AppendInt(row, int64(n), 10) }
