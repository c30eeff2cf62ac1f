package mapreduce

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	native "github.com/colinmarc/hdfs/v2"

	"heddle/internal/hadoop/hdfs"
)

// File is one input file and its blocks.
type File struct {
	Path, Version   string
	Size, BlockSize int64
	Blocks          []hdfs.Block
}

type fileEntry struct {
	path string
	fs.FileInfo
}

// CheckInputs returns a PermanentError if any element of inputs matches no file. It skips those that require the Java client.
func CheckInputs(files *native.Client, inputs []string) error {
	for _, input := range slices.DeleteFunc(slices.Clone(inputs), RequiresJavaClient) {
		if _, err := matchInput(files, input); err != nil {
			return err
		}
	}
	return nil
}

// ListInputs returns the files that Hadoop would read for inputs, which may be files, directories or glob patterns.
func ListInputs(ctx context.Context, client *hdfs.Client, files *native.Client, inputs []string) ([]File, error) {
	var found []File
	for _, input := range inputs {
		matches, err := matchInput(files, input)
		if err != nil {
			return nil, err
		}
		for _, m := range matches {
			entries := []fileEntry{m}
			if m.IsDir() {
				if entries, err = listMatchingEntries(files, m.path, "*", true); err != nil {
					return nil, err
				}
			}
			for _, e := range entries {
				if e.IsDir() {
					return nil, PermanentErrorf("input contains subdirectory %s: list it as an input, or set mapreduce.input.fileinputformat.input.dir.recursive=true", e.path)
				}
				found = append(found, File{Path: e.path, Version: hdfs.GetFileVersion(e), Size: e.Size(), BlockSize: int64(e.Sys().(interface{ GetBlocksize() uint64 }).GetBlocksize())})
			}
		}
	}
	paths := make([]string, len(found))
	for i, file := range found {
		paths[i] = file.Path
	}
	blocks, err := client.ListBlocksPerFile(ctx, paths)
	for i := range found {
		found[i].Blocks = blocks[i]
	}
	return found, err
}

func matchInput(files *native.Client, input string) ([]fileEntry, error) {
	matches, err := expandGlob(files, input, true)
	if err == nil && len(matches) == 0 {
		return nil, PermanentErrorf("the input %s does not exist (Hadoop skips names that start with _ or a dot)", input)
	}
	return matches, err
}

func isHidden(name string) bool { return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".") }

// expandGlob skips hidden names only in the last path component, as Hadoop does.
func expandGlob(files *native.Client, pattern string, isLastComponent bool) ([]fileEntry, error) {
	if !strings.ContainsAny(pattern, "*?[") {
		info, err := files.Stat(pattern)
		if errors.Is(err, fs.ErrNotExist) || isLastComponent && isHidden(path.Base(pattern)) {
			return nil, nil
		}
		return []fileEntry{{pattern, info}}, err
	}
	parents, err := expandGlob(files, path.Dir(pattern), false)
	var matches []fileEntry
	for _, parent := range parents {
		if err == nil && parent.IsDir() {
			var entries []fileEntry
			entries, err = listMatchingEntries(files, parent.path, path.Base(pattern), isLastComponent)
			matches = append(matches, entries...)
		}
	}
	return matches, err
}

func listMatchingEntries(files *native.Client, dir, pattern string, skipHidden bool) ([]fileEntry, error) {
	infos, err := files.ReadDir(dir)
	var entries []fileEntry
	for _, info := range infos {
		matched, err := path.Match(pattern, info.Name())
		if err != nil {
			return nil, PermanentErrorf("input %s: %w", path.Join(dir, pattern), err)
		}
		if matched && (!skipHidden || !isHidden(info.Name())) {
			entries = append(entries, fileEntry{path.Join(dir, info.Name()), info})
		}
	}
	return entries, err
}
