package hdfs

import (
	"bytes"
	"fmt"
	"io"
	"path"
	"time"

	"heddle/internal/model"
)

// maxSplitInfoBytes is the default of mapreduce.job.split.metainfo.maxsize.
const maxSplitInfoBytes = 10_000_000

// ReadSplits reads the split locations from job.splitmetainfo in the staging directory of jobID. The file exists before the AM starts.
func (c *Client) ReadSplits(user, jobID string) ([]model.Split, error) {
	files, err := c.OpenFileSystem()
	if err != nil {
		return nil, err
	}
	defer files.Close()
	name := path.Join(c.cluster.StagingDir, user, ".staging", jobID, "job.splitmetainfo")
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if file.Stat().Size() > maxSplitInfoBytes {
		return nil, fmt.Errorf("%s: file size of %d bytes is larger than the limit of %d bytes", name, file.Stat().Size(), maxSplitInfoBytes)
	}
	if err := file.SetDeadline(time.Now().Add(ioTimeout)); err != nil {
		return nil, err
	}
	text, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	splits, err := parseSplits(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return splits, nil
}

func parseSplits(text []byte) ([]model.Split, error) {
	body, ok := bytes.CutPrefix(text, []byte("META-SPL\x01"))
	if !ok {
		return nil, fmt.Errorf("invalid split metadata header %.9q: expected META-SPL version 1", text)
	}
	in := writableDecoder{remaining: body}
	var splits []model.Split
	for count := in.readVLong(); count > 0 && !in.invalid; count-- {
		var split model.Split
		for hosts := in.readVLong(); hosts > 0 && !in.invalid; hosts-- {
			split.VMs = append(split.VMs, string(in.readBytes(in.readVLong())))
		}
		in.readVLong() // Skip the split's offset in job.split.
		if split.Bytes = in.readVLong(); split.Bytes < 0 {
			in.invalid = true
		}
		splits = append(splits, split)
	}
	if in.invalid {
		return nil, fmt.Errorf("split metadata is truncated or corrupt at byte %d", len(text)-len(in.remaining))
	}
	return splits, nil
}

type writableDecoder struct {
	remaining []byte
	invalid   bool
}

func (w *writableDecoder) readBytes(n int64) []byte {
	if w.invalid = w.invalid || n < 0 || n > int64(len(w.remaining)); w.invalid {
		return nil
	}
	data := w.remaining[:n]
	w.remaining = w.remaining[n:]
	return data
}

// readVLong reads a variable-length integer. The first byte is either the value or encodes the sign and length.
func (w *writableDecoder) readVLong() int64 {
	first := w.readBytes(1)
	if w.invalid {
		return 0
	}
	head := int64(int8(first[0]))
	if head >= -112 {
		return head
	}
	var value int64
	for _, b := range w.readBytes((-113-head)%8 + 1) {
		value = value<<8 | int64(b)
	}
	if head < -120 {
		return ^value
	}
	return value
}
