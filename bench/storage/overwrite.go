package storage

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"heddle/bench/storage/cosbench"
	"heddle/internal/swift"
)

// These markers distinguish Heddle's objects and containers from user data, across runs. Objects are marked
// by content type, because container listings include it.
const (
	markerContentType = "application/x-heddle-load"
	markerHeader      = "X-Container-Meta-Heddle-Load"
)

func isHeddleObject(object swift.Entry) bool {
	return strings.HasPrefix(object.ContentType, markerContentType)
}

func (o *operation) modifiesObjects() bool {
	return o.files != nil || (o.Objects.Len() > 0 && o.Type != cosbench.Read && o.Type != cosbench.List)
}

func (o *operation) matchesObject(object string) bool {
	_, isFile := slices.BinarySearch(o.files, object)
	return isFile || o.Objects.ContainsName(object)
}

// checkOverwrites returns an error if stages could overwrite or delete an object without markerContentType.
func checkOverwrites(ctx context.Context, stages ...*stage) error {
	mutatingOperations := map[*swift.Client][]*operation{}
	for _, s := range stages {
		for _, w := range s.works {
			for _, op := range w.operations {
				if op.modifiesObjects() {
					mutatingOperations[op.client] = append(mutatingOperations[op.client], op)
				}
			}
		}
	}
	for client, operations := range mutatingOperations {
		prefix := findCommonPrefix(operations, func(op *operation) string { return op.Containers.Prefix })
		err := client.ListEntries(ctx, "", prefix, func(container swift.Entry) error {
			return checkContainerOverwrites(ctx, container.Name, operations)
		})
		if err != nil {
			return fmt.Errorf("checking for objects not written by Heddle: %w", err)
		}
	}
	return nil
}

func checkContainerOverwrites(ctx context.Context, container string, operations []*operation) error {
	operations = slices.DeleteFunc(slices.Clone(operations), func(op *operation) bool { return !op.Containers.ContainsName(container) })
	if len(operations) == 0 {
		return nil
	}
	prefix := findCommonPrefix(operations, func(op *operation) string { return op.Objects.Prefix })
	return operations[0].client.ListEntries(ctx, container, prefix, func(object swift.Entry) error {
		if !isHeddleObject(object) && slices.ContainsFunc(operations, func(op *operation) bool { return op.matchesObject(object.Name) }) {
			return fmt.Errorf("the workload would overwrite or delete %q, which Heddle did not write: change cprefix or oprefix, or allow it with --overwrite",
				container+"/"+object.Name)
		}
		return nil
	})
}

func findCommonPrefix(operations []*operation, getPrefix func(*operation) string) string {
	prefix := []rune(getPrefix(operations[0]))
	for _, op := range operations {
		for !strings.HasPrefix(getPrefix(op), string(prefix)) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	return string(prefix)
}
