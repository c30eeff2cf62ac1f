package data

import "fmt"

const (
	// Mean number of rows per match of the grep and select queries.
	rowsPerGrepMatch   = 10_000
	rowsPerSelectMatch = 2_000
	visitorCount       = 500
	urlPrefix          = "http://example.com/"
)

// GenerateGrepTable generates the Hive benchmark's key|field table.
func GenerateGrepTable(parts []Part, _ float64) []File {
	const keyBytes, fieldBytes, pattern = 10, 88, "XYZ"
	return generateLineFiles(parts, 0, func(row []byte, d *generatorState) []byte {
		row = appendLetters(append(appendLetters(row, d, keyBytes), '|'), d, fieldBytes)
		if d.IntN(rowsPerGrepMatch) == 0 {
			copy(row[keyBytes+1+d.IntN(fieldBytes-len(pattern)):], pattern)
		}
		return row
	})
}

// GenerateRankings generates the pageRank|pageURL|avgDuration table.
func GenerateRankings(parts []Part, _ float64) []File {
	const commonRanks = 10
	return generateLineFiles(parts, 0, func(row []byte, d *generatorState) []byte {
		rank := 1 + d.IntN(commonRanks)
		if d.IntN(rowsPerSelectMatch) == 0 {
			rank += commonRanks + d.IntN(1000)
		}
		row = appendLetters(append(appendNumber(row, rank), "|"+urlPrefix...), d, 60+d.IntN(30))
		return appendNumber(append(row, '|'), d.IntN(100))
	})
}

// GenerateVisits generates the sourceIP|destURL|visitDate|adRevenue|userAgent|countryCode|languageCode|searchWord|duration table.
func GenerateVisits(parts []Part, skew float64) []File {
	return generateVisitFiles(parts, skew, func(row []byte, d *generatorState) []byte { return appendLetters(row, d, 20) })
}

func generateVisitFiles(parts []Part, skew float64, appendPath func([]byte, *generatorState) []byte) []File {
	return generateLineFiles(parts, skew, func(row []byte, d *generatorState) []byte {
		visitor, cents := d.sampleKey(visitorCount), d.IntN(100_000)
		row = appendNumber(append(appendNumber(append(row, "198.18."...), visitor/250), '.'), visitor%250+1)
		row = appendPath(append(row, "|"+urlPrefix...), d)
		row = fmt.Appendf(row, "|%d-%02d-%02d|%d.%02d|", 1995+d.IntN(10), 1+d.IntN(12), 1+d.IntN(28), cents/100, cents%100)
		for _, length := range []int{16, 3, 5, 8} {
			row = append(appendLetters(row, d, length), '|')
		}
		return appendNumber(row, d.IntN(100))
	})
}

// GenerateRankingsAndVisits generates both tables in separate directories. It requires at least 2 parts and uses a quarter for rankings.
func GenerateRankingsAndVisits(parts []Part, skew float64) []File {
	// Rankings rows are slightly longer than pageBytes, so some visits reference pages with no rank.
	const pageBytes = 40
	rankingPartCount := max(1, len(parts)/4)
	appendPage := func(row []byte, page int) []byte {
		return appendEightLetters(appendEightLetters(row, hashInt(page)), hashInt(page)>>4)
	}
	rankings := generateLineFiles(parts[:rankingPartCount], 0, func(row []byte, d *generatorState) []byte {
		row = appendPage(append(appendNumber(row, 1+d.IntN(1000)), "|"+urlPrefix...), d.rowCount*rankingPartCount+d.partIndex)
		return appendNumber(append(row, '|'), d.IntN(100))
	})
	pages := sumPartBytes(parts[:rankingPartCount]) / pageBytes
	visitFiles := generateVisitFiles(parts[rankingPartCount:], skew, func(row []byte, d *generatorState) []byte { return appendPage(row, d.sampleKey(pages)) })
	return append(prependDirectory("rankings", rankings), prependDirectory("uservisits", visitFiles)...)
}

func prependDirectory(dir string, files []File) []File {
	for i := range files {
		files[i].Name = dir + "/" + files[i].Name
	}
	return files
}
