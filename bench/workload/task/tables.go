package task

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
)

// Query parameters of the Hive benchmark (Pavlo et al., SIGMOD 2009).
const (
	grepPattern         = "XYZ"
	rankThreshold       = 10
	firstDate, lastDate = "1999-01-01", "2000-01-01"
)

func grepRows(s *stream) error {
	for s.nextRow() {
		if bytes.Contains(getColumn(s.row, '|', 1), []byte(grepPattern)) {
			s.printf("%s\n", s.row)
		}
	}
	return nil
}

func selectByRank(s *stream) error {
	for s.nextRow() {
		rank, err := strconv.Atoi(string(getColumn(s.row, '|', 0)))
		if err != nil {
			return fmt.Errorf("page rank: %w", err)
		}
		if rank > rankThreshold {
			s.printf("%d\t%s\n", rank, getColumn(s.row, '|', 1))
		}
	}
	return nil
}

// parseCents parses a decimal amount as integer cents, so that sums are independent of row order.
func parseCents(text []byte) (int64, error) {
	amount, err := strconv.ParseFloat(string(text), 64)
	if err != nil || !(math.Abs(amount) < 1e13) {
		return 0, fmt.Errorf("revenue: %.40q is not an amount: expected a decimal number such as 12.34", text)
	}
	return int64(math.Round(amount * 100)), nil
}

func combineRevenue(s *stream) error {
	revenue := newCombiner(func(visitor string, cents int64) { s.printf("%s\t%.2f\n", visitor, float64(cents)/100) })
	for s.nextRow() {
		cents, err := parseCents(getColumn(s.row, '|', 3))
		if err != nil {
			return err
		}
		revenue.addCount(getColumn(s.row, '|', 0), cents)
	}
	revenue.flushSums()
	return nil
}

func reduceRevenue(s *stream) error {
	for visitor, rows := range s.iterateGroups() {
		var total int64
		for range rows {
			cents, err := parseCents(s.getField(1))
			if err != nil {
				return err
			}
			total += cents
		}
		s.printf("%s\t%.2f\n", visitor, float64(total)/100)
	}
	return nil
}

// tagTables keys both tables by URL, with rankings sorted first. It detects the table by column count, so a split may contain both.
func tagTables(s *stream) error {
	for s.nextRow() {
		switch first, url := getColumn(s.row, '|', 0), getColumn(s.row, '|', 1); bytes.Count(s.row, []byte("|")) + 1 {
		case 3:
			rank, err := parseInt("page rank", first)
			if err != nil {
				return err
			}
			s.printf("%s\trank\t%d\n", url, rank)
		case 9:
			if date := getColumn(s.row, '|', 2); string(date) >= firstDate && string(date) <= lastDate {
				cents, err := parseCents(getColumn(s.row, '|', 3))
				if err != nil {
					return err
				}
				s.printf("%s\tvisit\t%d\t%s\n", url, cents, first)
			}
		default:
			return fmt.Errorf(`expected the 3 columns of rankings or the 9 of uservisits, separated by "|", got %.40q`, s.row)
		}
	}
	return nil
}

// joinTables emits, for each visit, the visitor and the count, rank sum and revenue of its joined rows.
func joinTables(s *stream) error {
	for _, rows := range s.iterateGroups() {
		var matches, ranks int64
		for range rows {
			var value int64
			if err := s.addFields(2, &value); err != nil {
				return err
			}
			if string(s.getField(1)) == "rank" {
				matches, ranks = matches+1, ranks+value
			} else if matches > 0 {
				s.printf("%s\t%d\t%d\t%d\n", s.getField(3), matches, ranks, matches*value)
			}
		}
	}
	return nil
}

func sumVisitors(s *stream) error {
	for visitor, rows := range s.iterateGroups() {
		var matches, ranks, cents int64
		for range rows {
			if err := s.addFields(1, &matches, &ranks, &cents); err != nil {
				return err
			}
		}
		// Round half away from zero, as SQL DECIMAL does.
		meanRank := math.Round(float64(100*ranks)/float64(matches)) / 100
		s.printf("%s\t%.2f\t%.2f\n", visitor, meanRank, float64(cents)/100)
	}
	return nil
}

// keyByRevenue gives all rows the same partition key, so that one reducer sorts them regardless of the reducer count.
func keyByRevenue(s *stream) error {
	for s.nextRow() {
		cents, err := parseCents(s.getField(2))
		if err != nil {
			return err
		}
		s.printf("all\t%016x\t%s\n", encodeDescendingKey(cents), s.row)
	}
	return nil
}

func dropSortKey(s *stream) error {
	for s.nextRow() {
		s.printf("%s\t%s\t%s\n", s.getField(2), s.getField(3), s.getField(4))
	}
	return nil
}
