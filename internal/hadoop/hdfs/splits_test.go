package hdfs

import (
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/internal/model"
)

const twoSplits = "META-SPL\x01\x02" + "\x02\x03vm1\x03vm2\x07\x8c\x02\x00\x00\x00" + "\x00\x8f\xc8\x64"

func TestParseSplitsDecodesMetaInfo(t *testing.T) {
	splits, err := parseSplits([]byte(twoSplits))
	require.NoError(t, err)
	require.Equal(t, []model.Split{{Bytes: 32 << 20, VMs: []string{"vm1", "vm2"}}, {Bytes: 100}}, splits)
}

func TestParseSplitsRejectsCorruptFile(t *testing.T) {
	for length := range len(twoSplits) {
		_, err := parseSplits([]byte(twoSplits[:length]))
		require.Error(t, err, "input truncated to %d bytes", length)
	}
	_, err := parseSplits([]byte("META-SPL\x01\x88\x7f\xff\xff\xff\xff\xff\xff\xff"))
	require.ErrorContains(t, err, "truncated")
}

func TestReadVLongDecodesNegativeValues(t *testing.T) {
	for text, expected := range map[string]int64{"\x90": -112, "\x87\x70": -113, "\x86\x01\x00": -257} {
		require.Equal(t, expected, (&writableDecoder{remaining: []byte(text)}).readVLong())
	}
}

func FuzzSplits(f *testing.F) {
	f.Add([]byte(twoSplits))
	f.Add([]byte("META-SPL\x01\x01\x00\x07\xff"))
	f.Fuzz(func(t *testing.T, text []byte) {
		splits, _ := parseSplits(text)
		for _, split := range splits {
			require.GreaterOrEqual(t, split.Bytes, int64(0))
		}
	})
}
