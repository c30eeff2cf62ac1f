package mapreduce

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFindJarReportsMalformedPattern(t *testing.T) {
	_, err := FindJar(filepath.Join(t.TempDir(), "["), StreamingJar)
	require.ErrorIs(t, err, filepath.ErrBadPattern)
	require.ErrorAs(t, err, &PermanentError{})
}
