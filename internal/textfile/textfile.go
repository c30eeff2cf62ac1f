// Package textfile reads text files, without their byte order mark.
package textfile

import (
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns a reader that decodes file according to its byte order mark, if any, and strips the mark.
func NewReader(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

// ReadPrefix returns the first size bytes of the decoded file at path.
func ReadPrefix(path string, size int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(NewReader(file), size))
}

// ReadFile returns the decoded file at path. It rejects a file over maxBytes, without reading it if its size is known.
func ReadFile(path string, maxBytes int64) ([]byte, error) {
	if info, err := os.Stat(path); err != nil || info.Size() <= maxBytes {
		if text, err := ReadPrefix(path, maxBytes+1); int64(len(text)) <= maxBytes {
			return text, err
		}
	}
	return nil, fmt.Errorf("%s: the file is larger than the limit of %s", path, humanize.IBytes(uint64(maxBytes)))
}
