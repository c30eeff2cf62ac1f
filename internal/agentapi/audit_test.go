package agentapi

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestReadAuditIncludesRotatedFiles(t *testing.T) {
	dir := t.TempDir()
	for file, vm := range map[string]string{"h1-2027-01-02T15-04-05.000": "first", "h1": "second", "h1-b": "another host's"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, GetAuditFileName(file)), []byte(`{"time": "2027-01-02T15:04:05Z", "vm": "`+vm+"\"}\n"), 0o600))
	}
	entries, err := ReadAudit(dir, "h1", time.Time{})
	require.NoError(t, err)
	require.Len(t, entries, 2)
	require.Equal(t, []string{"first", "second"}, []string{entries[0].VM, entries[1].VM})
}

func TestReadAuditErrorNamesTheCorruptFile(t *testing.T) {
	dir := t.TempDir()
	rotated := filepath.Join(dir, GetAuditFileName("h1-2027-01-02T15-04-05.000"))
	require.NoError(t, os.WriteFile(rotated, []byte("not JSON\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, GetAuditFileName("h1")), []byte("{}\n"), 0o600))
	_, err := ReadAudit(dir, "h1", time.Time{})
	require.ErrorContains(t, err, rotated+": ")
}

func TestReadAuditSkipsUnterminatedLastLine(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, GetAuditFileName("h1")), []byte(`{"time": "2027-01-02T15:04:05Z"}`+"\n"+`{"time": "20`), 0o600))
	entries, err := ReadAudit(dir, "h1", time.Time{})
	require.NoError(t, err)
	require.Len(t, entries, 1)
}
