// Package jsonfile reads and writes JSON files.
package jsonfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	json "github.com/go-json-experiment/json/v1"
	"github.com/google/renameio/v2"

	"heddle/internal/textfile"
)

// A simulated datacenter trial is hundreds of megabytes. maxStateBytes applies to versioned files, which contain settings or state.
const maxBytes, maxStateBytes = 4 << 30, 64 << 20

// WriteFile atomically writes value to path as JSON.
func WriteFile(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	return renameio.WriteFile(path, append(text, '\n'), 0o644)
}

// ReadFile decodes the JSON file at path into target.
func ReadFile(path string, target any) error {
	text, err := textfile.ReadFile(path, maxBytes)
	if err != nil {
		return err
	}
	return decodeJSON(path, text, target)
}

// ReadVersionedFile is ReadFile for an object whose "format" key must equal format.
func ReadVersionedFile(path string, format int, target any) error {
	text, err := textfile.ReadFile(path, maxStateBytes)
	if err != nil {
		return err
	}
	var header struct{ Format int }
	if err := decodeJSON(path, text, &header); err != nil {
		return err
	}
	if header.Format != format {
		return fmt.Errorf("%s: unsupported format version %d, expected %d", path, header.Format, format)
	}
	return decodeJSON(path, text, target)
}

func decodeJSON(path string, text []byte, target any) error {
	err := json.Unmarshal(text, target)
	if err == nil {
		return nil
	}
	var offset int64
	if syntaxErr, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntaxErr.Offset
	} else if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset = typeErr.Offset
	} else {
		return fmt.Errorf("%s: %w", path, err)
	}
	return fmt.Errorf("%s: line %d: %w", path, 1+bytes.Count(text[:min(int(offset), len(text))], []byte("\n")), err)
}
