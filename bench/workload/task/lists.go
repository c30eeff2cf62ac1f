package task

import (
	"bytes"
	"fmt"
)

// maxNeighbors is the list length limit of PUMA's Adjacency-List, since Hadoop buffers an entire row in memory.
const maxNeighbors = 200_000

func forEachPair(s *stream, write func(head, last []byte)) error {
	for s.nextRow() {
		head, last, _ := cutLast(s.row, ',')
		head, last = bytes.TrimSpace(head), bytes.TrimSpace(last)
		if len(head) == 0 || len(last) == 0 || bytes.IndexByte(head, '\t') >= 0 || bytes.IndexByte(last, '\t') >= 0 {
			return fmt.Errorf("expected two or more items, separated by commas and containing no tab, got %.40q", s.row)
		}
		write(head, last)
	}
	return nil
}

func splitLastItem(s *stream) error {
	return forEachPair(s, func(head, last []byte) { s.printf("%s\t%s\n", head, last) })
}

func pairItems(s *stream) error {
	for head, rows := range s.iterateGroups() {
		var items []string
		var size bufferedBytes
		for range rows {
			if item := s.getField(1); len(items) == 0 || items[len(items)-1] != string(item) {
				if err := size.addValue(head, item); err != nil {
					return err
				}
				items = append(items, string(item))
			}
		}
		for i, first := range items {
			for _, second := range items[i+1:] {
				s.printf("%s\t%s,%s\n", head, first, second)
			}
		}
	}
	return nil
}

func emitBothDirections(s *stream) error {
	return forEachPair(s, func(from, to []byte) { s.printf("%s\tt\t%s\n%s\tf\t%s\n", from, to, to, from) })
}

func listNeighbors(s *stream) error {
	var previous []byte
	for vertex, rows := range s.iterateGroups() {
		var from, to neighborList
		for range rows {
			if bytes.Equal(s.row, previous) {
				continue
			}
			previous = append(previous[:0], s.row...)
			if string(s.getField(1)) == "f" {
				from.addVertex(s.getField(2))
			} else {
				to.addVertex(s.getField(2))
			}
		}
		s.printf("%s\tfrom{%s}:to{%s}\n", vertex, from.text, to.text)
	}
	return nil
}

type neighborList struct {
	text  []byte
	count int
}

func (n *neighborList) addVertex(vertex []byte) {
	if n.count++; n.count > maxNeighbors {
		return
	}
	if n.count > 1 {
		n.text = append(n.text, ',')
	}
	n.text = append(n.text, vertex...)
}
