package jsonfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDecodeErrorIncludesLineNumber(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state.json")
	for text, expected := range map[string]string{
		"{\n\"format\": 1,\n}":                  ": line 3: invalid character '}'",
		"{\"format\": 1,\n\"size\": \"two\"\n}": ": line 2: json: cannot unmarshal string",
		"":                                      ": line 1: unexpected end",
		`{"format": 2, "size": "two"}`:          ": unsupported format version 2",
	} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
		require.ErrorContains(t, ReadVersionedFile(path, 1, new(struct{ Size int })), path+expected)
	}
}
