package storage

import (
	"bytes"
	"crypto/md5"
	"encoding/hex"
	"hash"
	"io"
	"math/rand/v2"
)

// With hashCheck, COSBench appends a trailer to each object: the hex MD5 of the content between two delimiters.
const (
	trailerDelimiter = "!!!!"
	trailerBytes     = 2*len(trailerDelimiter) + 2*md5.Size
	blockBytes       = 4096
)

func generateLetterBlock(random *rand.Rand) []byte {
	block := make([]byte, blockBytes)
	for i := range block {
		block[i] = 'a' + byte(random.IntN(26))
	}
	return block
}

type repeatingReader struct {
	block  []byte
	offset int
}

func (r *repeatingReader) Read(p []byte) (int, error) {
	for filled := 0; filled < len(p); {
		n := copy(p[filled:], r.block[r.offset:])
		filled, r.offset = filled+n, (r.offset+n)%len(r.block)
	}
	return len(p), nil
}

func formatTrailer(hasher hash.Hash) []byte {
	return append(hex.AppendEncode([]byte(trailerDelimiter), hasher.Sum(nil)), trailerDelimiter...)
}

type trailerReader struct {
	content         io.Reader
	hasher          hash.Hash
	trailerAppended bool
}

func appendTrailer(content io.Reader) io.Reader {
	hasher := md5.New()
	return &trailerReader{content: io.TeeReader(content, hasher), hasher: hasher}
}

func (s *trailerReader) Read(p []byte) (int, error) {
	n, err := s.content.Read(p)
	if err == io.EOF && !s.trailerAppended {
		s.content, s.trailerAppended, err = bytes.NewReader(formatTrailer(s.hasher)), true, nil
	}
	return n, err
}

// checksumVerifier hashes all written bytes except the last trailerBytes, which it buffers in tail as a possible trailer.
type checksumVerifier struct {
	hasher hash.Hash
	tail   []byte
}

func newChecksumVerifier() *checksumVerifier { return &checksumVerifier{hasher: md5.New()} }

func (v *checksumVerifier) Write(p []byte) (int, error) {
	excess := max(0, len(v.tail)+len(p)-trailerBytes)
	fromTail := min(excess, len(v.tail))
	v.hasher.Write(v.tail[:fromTail])
	v.hasher.Write(p[:excess-fromTail])
	v.tail = append(append(v.tail[:0], v.tail[fromTail:]...), p[excess-fromTail:]...)
	return len(p), nil
}

func (v *checksumVerifier) hasTrailer() bool {
	return len(v.tail) == trailerBytes && bytes.HasPrefix(v.tail, []byte(trailerDelimiter)) && bytes.HasSuffix(v.tail, []byte(trailerDelimiter))
}

func (v *checksumVerifier) isChecksumValid() bool {
	return bytes.EqualFold(v.tail, formatTrailer(v.hasher))
}
