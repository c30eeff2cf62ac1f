package task

import (
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"time"
)

// Byte range of the serial number in a replay row.
const serialStart, serialEnd = 10, 22

// replayRows takes the stage's total input rows, total output rows and minimum task duration as arguments. A row's renumbered
// copies depend only on its serial number, so the stage emits the exact output count for any partitioning.
func replayRows(s *stream) error {
	if len(s.args) != 3 {
		return fmt.Errorf("expected 3 arguments: input row count, output row count and minimum duration, got %d", len(s.args))
	}
	in, inErr := strconv.ParseUint(s.args[0], 10, 64)
	out, outErr := strconv.ParseUint(s.args[1], 10, 64)
	minDuration, durationErr := time.ParseDuration(s.args[2])
	if err := errors.Join(inErr, outErr, durationErr); err != nil {
		return err
	}
	deadline := time.Now().Add(minDuration)
	getFirstOutputSerial := func(serial uint64) uint64 {
		high, low := bits.Mul64(serial, out)
		first, _ := bits.Div64(high, low, in)
		return first
	}
	for s.nextRow() {
		serial, err := strconv.ParseUint(string(s.row[min(serialStart, len(s.row)):min(serialEnd, len(s.row))]), 10, 64)
		if err != nil || serial >= in || len(s.row) < serialEnd {
			return fmt.Errorf("invalid replay row: expected a serial number below %d, got row %.40q", in, s.row)
		}
		for n, last := getFirstOutputSerial(serial), getFirstOutputSerial(serial+1); n < last; n++ {
			s.printf("%s%012d%s\n", s.row[:serialStart], n, s.row[serialEnd:])
		}
	}
	time.Sleep(time.Until(deadline))
	return nil
}
