package agentapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	json "github.com/go-json-experiment/json/v1"
)

// AuditEntry is one line of an agent's audit log. It is written after the change it describes.
type AuditEntry struct {
	Time   time.Time `json:"time"`
	VM     string    `json:"vm"`
	Before int       `json:"before"`
	After  int       `json:"after"`
	Reason string    `json:"reason"`
	Error  string    `json:"error,omitempty"`
}

// GetAuditFileName returns the name of host's audit log in the state directory.
func GetAuditFileName(host string) string { return "audit-" + host + ".jsonl" }

// ReadAudit returns the entries of host's audit log whose Time is later than after.
func ReadAudit(stateDir, host string, after time.Time) (entries []AuditEntry, err error) {
	// Log rotation appends a timestamp to the file name.
	rotated, err := fs.Glob(os.DirFS(stateDir), GetAuditFileName(host+"-????-??-??T*"))
	if err != nil {
		return nil, err
	}
	for _, name := range append(rotated, GetAuditFileName(host)) {
		path := filepath.Join(stateDir, name)
		text, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		// Skip an unterminated last line, which the agent may still be writing.
		for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
			var entry AuditEntry
			if err := json.Unmarshal(line, &entry); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			if entry.Time.After(after) {
				entries = append(entries, entry)
			}
		}
	}
	return entries, nil
}

// GetAuditEntries calls ReadAudit on the agent's host.
func (c *Client) GetAuditEntries(ctx context.Context, after time.Time) (entries []AuditEntry, err error) {
	err = c.api.Get(ctx, "/v1/audit", url.Values{"after": {after.Format(time.RFC3339Nano)}}, &entries)
	return entries, err
}
