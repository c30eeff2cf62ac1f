package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"heddle/internal/textfile"
)

// maxFileBytes is the largest YAML file that Heddle reads. A deployment of 12,500 VMs takes about 2 MiB.
const maxFileBytes = 8 << 20

var (
	unknownFieldPattern = regexp.MustCompile(`field (\S+) not found in type \S+`)
	typeMismatchPattern = regexp.MustCompile(`cannot unmarshal !!(\w+)(.*) into (\S+)`)
	namePattern         = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,252}$`)
)

// ReadYAML decodes the file at path into target. It rejects unknown keys, so that a typo is not silently ignored.
func ReadYAML(path string, target any) error {
	text, err := textfile.ReadFile(path, maxFileBytes)
	if err != nil {
		return err
	}
	if err := DecodeYAML(text, target); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// DecodeYAML is ReadYAML for the in-memory document text.
func DecodeYAML(text []byte, target any) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	switch err := decoder.Decode(target); {
	case errors.Is(err, io.EOF):
		return errors.New("the file is empty")
	case err != nil:
		message := strings.TrimPrefix(strings.TrimPrefix(err.Error(), "yaml: "), "unmarshal errors:\n  ")
		message = unknownFieldPattern.ReplaceAllString(message, `unknown key "$1": check its spelling and indentation`)
		message = typeMismatchPattern.ReplaceAllString(message, "expected $3, found $1$2")
		return errors.New(strings.ReplaceAll(message, "time.Duration", "a duration such as 30s"))
	}
	var nextDocument any
	if err := decoder.Decode(&nextDocument); nextDocument != nil || (err != nil && !errors.Is(err, io.EOF)) {
		return errors.New(`the file contains more than one YAML document: remove the "---" between them`)
	}
	var sourceNode, decodedNode yaml.Node
	if err := errors.Join(yaml.Unmarshal(text, &sourceNode), decodedNode.Encode(target)); err != nil {
		return err
	}
	if truncatedNode := findTruncatedFloat(sourceNode.Content[0], &decodedNode); truncatedNode != nil {
		return fmt.Errorf("line %d: %s is not an integer", truncatedNode.Line, truncatedNode.Value)
	}
	return nil
}

// findTruncatedFloat returns a float in sourceNode that the YAML library silently truncated to an integer, or nil.
func findTruncatedFloat(sourceNode, decodedNode *yaml.Node) *yaml.Node {
	var value float64
	if sourceNode.Tag == "!!float" && decodedNode.Tag == "!!int" && sourceNode.Decode(&value) == nil && value != math.Trunc(value) {
		return sourceNode
	}
	for i, child := range sourceNode.Content {
		index := i
		if sourceNode.Kind == yaml.MappingNode {
			if i%2 == 0 || sourceNode.Content[i-1].Tag == "!!merge" {
				continue
			}
			index = findValueIndex(decodedNode, sourceNode.Content[i-1].Value)
		}
		// Zero values are omitted from decodedNode, so a missing node counts as an integer.
		other := &yaml.Node{Tag: "!!int"}
		if index >= 0 && index < len(decodedNode.Content) {
			other = decodedNode.Content[index]
		}
		if truncatedNode := findTruncatedFloat(child, other); truncatedNode != nil {
			return truncatedNode
		}
	}
	return nil
}

func findValueIndex(mapping *yaml.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i + 1
		}
	}
	return -1
}

// WriteYAML writes value to path in the format that ReadYAML accepts.
func WriteYAML(path string, value any) error {
	text, err := yaml.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}

// ValidationErrors accumulates all errors in a file, so that they are reported together.
type ValidationErrors []string

// RequireTrue records the formatted error if ok is false.
func (p *ValidationErrors) RequireTrue(ok bool, format string, args ...any) {
	if !ok {
		*p = append(*p, fmt.Sprintf(format, args...))
	}
}

// RequireName records an error if name is unsafe in paths, URLs or commands, or is already in seen.
func (p *ValidationErrors) RequireName(keyPath, name string, seen map[string]bool) {
	p.RequireTrue(namePattern.MatchString(name), "%s: name %q must be letters, digits, dots, dashes or underscores", keyPath, name)
	p.RequireTrue(!seen[strings.ToLower(name)], "%s: name %q is used twice", keyPath, name)
	seen[strings.ToLower(name)] = true
}

// Err returns the errors, each prefixed with path, or nil if there are none.
func (p ValidationErrors) Err(path string) error {
	if len(p) == 0 {
		return nil
	}
	return errors.New(path + ": " + strings.Join(p, "\n"+path+": "))
}
