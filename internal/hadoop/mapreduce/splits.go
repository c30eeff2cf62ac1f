package mapreduce

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math"
	"math/bits"
	"path"
	"slices"
	"sort"
	"time"

	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/job"
)

const (
	// splitSlop lets a file's last split exceed the split size by 10%, like Hadoop's SPLIT_SLOP.
	splitSlop = 1.1
	// maxMaps is roughly the number of splits that fit the default mapreduce.job.split.metainfo.maxsize.
	maxMaps = 200_000
	// A remote read shorter than cheapReadThreshold costs less than starting another JVM.
	cheapReadThreshold = time.Second
	// A remote read longer than expensiveReadThreshold costs more than starting another JVM, even on a slow machine.
	expensiveReadThreshold = 10 * time.Second
)

var unsplittableExtensions = []string{".gz", ".deflate", ".snappy", ".lz4", ".zst", ".lzo", ".lzo_deflate"}

// Topology maps VMs to their physical hosts.
type Topology struct {
	HostByVM map[string]string
	// UplinkBytesPerSecond is the minimum over all hosts.
	UplinkBytesPerSecond float64
	// PlacesAMs is true if the gate places an uber AM on the host that stores its input.
	PlacesAMs bool
}

// NewTopology returns the topology of d.Hosts.
func NewTopology(d *config.Deployment) Topology {
	topology := Topology{HostByVM: map[string]string{}, UplinkBytesPerSecond: math.Inf(1), PlacesAMs: d.GatePolicy() != ""}
	for _, host := range d.Hosts {
		topology.UplinkBytesPerSecond = min(topology.UplinkBytesPerSecond, float64(host.Uplink)/8)
		for _, vm := range host.VMs {
			topology.HostByVM[vm.Name] = host.Name
		}
	}
	return topology
}

// risksExpensiveRead reports whether an uber AM could be placed on a host where reading m exceeds expensiveReadThreshold.
func (t Topology) risksExpensiveRead(m job.MapInput) bool {
	if t.PlacesAMs || len(m.VMs) == 0 || float64(m.TotalBytes()) <= t.UplinkBytesPerSecond*expensiveReadThreshold.Seconds() {
		return false
	}
	for _, host := range t.HostByVM {
		if !slices.ContainsFunc(m.VMs, func(vm string) bool { return t.getHost(vm) == host }) {
			return true
		}
	}
	return false
}

// getHost returns the host of vm. A DataNode that is missing from HostByVM is treated as a separate host.
func (t Topology) getHost(vm string) string { return cmp.Or(t.HostByVM[vm], "/"+vm) }

func isCompressed(f File) bool {
	return path.Ext(f.Path) == ".bz2" || slices.Contains(unsplittableExtensions, path.Ext(f.Path))
}

// computeSplits splits files like Hadoop's FileInputFormat: at the block size, clamped to [minSize, maxSize].
func computeSplits(files []File, minSize, maxSize int64) ([]job.MapInput, error) {
	var splits []job.MapInput
	for _, f := range files {
		size := max(minSize, min(maxSize, f.BlockSize), 1)
		if slices.Contains(unsplittableExtensions, path.Ext(f.Path)) {
			size = max(f.Size, 1)
		}
		if int64(len(splits))+f.Size/size >= maxMaps {
			return nil, PermanentErrorf("the job would exceed the limit of %d map tasks: increase mapreduce.input.fileinputformat.split.minsize, or merge small files", maxMaps)
		}
		offset := int64(0)
		for ; float64(f.Size-offset)/float64(size) > splitSlop; offset += size {
			splits = append(splits, newMapInput(f, offset, size))
		}
		splits = append(splits, newMapInput(f, offset, f.Size-offset))
	}
	return splits, nil
}

// newMapInput returns a split whose preferred nodes are those of the block that contains the midpoint of the range.
func newMapInput(f File, offset, length int64) job.MapInput {
	var block hdfs.Block
	if i := sort.Search(len(f.Blocks), func(i int) bool { return f.Blocks[i].Offset > offset+length/2 }); i > 0 {
		block = f.Blocks[i-1]
	}
	return job.MapInput{Ranges: []job.FileRange{{File: f.Path, Offset: offset, Length: length}}, VMs: block.Hosts}
}

// combineSplits merges splits whose input is on the same host, up to limit bytes each. A read from another VM
// on that host uses the host's bridge, which is nearly as fast as a local disk read.
func combineSplits(splits []job.MapInput, limit int64, t Topology) []job.MapInput {
	if merged, remote := t.mergeSplits(splits); len(splits) > 1 && merged.TotalBytes() <= limit && float64(remote) <= t.UplinkBytesPerSecond*cheapReadThreshold.Seconds() {
		return []job.MapInput{merged}
	}
	var combined []job.MapInput
	byHost, load := map[string][]job.MapInput{}, map[string]int64{}
	for _, m := range splits {
		if 2*m.TotalBytes() > limit {
			combined = append(combined, m)
			continue
		}
		host := ""
		if len(m.VMs) > 0 {
			// Prefer the host with the fullest partial split, which saves a JVM, then the least loaded host.
			host = t.getHost(slices.MinFunc(m.VMs, func(a, b string) int {
				a, b = t.getHost(a), t.getHost(b)
				return cmp.Or(cmp.Compare(load[b]%limit, load[a]%limit), cmp.Compare(load[a], load[b]))
			}))
		}
		byHost[host], load[host] = append(byHost[host], m), load[host]+m.TotalBytes()
	}
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		for _, group := range partitionSplits(byHost[host], load[host], limit) {
			joined, _ := t.mergeSplits(group)
			combined = append(combined, joined)
		}
	}
	return combined
}

// partitionSplits divides splits into groups of about equal size, each at most limit bytes.
func partitionSplits(splits []job.MapInput, total, limit int64) (groups [][]job.MapInput) {
	targetBytes := total / max((total+limit-1)/limit, 1)
	var groupBytes int64
	for _, m := range splits {
		if len(groups) == 0 || groupBytes+m.TotalBytes() > limit || groupBytes >= targetBytes && m.TotalBytes() > 0 {
			groups, groupBytes = append(groups, nil), 0
		}
		groups[len(groups)-1], groupBytes = append(groups[len(groups)-1], m), groupBytes+m.TotalBytes()
	}
	return groups
}

// mergeSplits merges splits into one, whose preferred nodes are the VMs of the host that stores the most input.
// remoteBytes is the input stored only on other hosts.
func (t Topology) mergeSplits(splits []job.MapInput) (merged job.MapInput, remoteBytes int64) {
	if len(splits) == 1 {
		return splits[0], 0
	}
	bytesByHost, bytesByVM := map[string]int64{}, map[string]int64{}
	for _, m := range splits {
		merged.Ranges = append(merged.Ranges, m.Ranges...)
		counted := map[string]bool{}
		for _, vm := range m.VMs {
			bytesByVM[vm] += m.TotalBytes()
			if !counted[t.getHost(vm)] {
				counted[t.getHost(vm)], bytesByHost[t.getHost(vm)] = true, bytesByHost[t.getHost(vm)]+m.TotalBytes()
			}
		}
	}
	if len(bytesByVM) == 0 {
		return merged, 0
	}
	vms := slices.SortedFunc(maps.Keys(bytesByVM), func(a, b string) int {
		return cmp.Or(cmp.Compare(bytesByHost[t.getHost(b)], bytesByHost[t.getHost(a)]), cmp.Compare(bytesByVM[b], bytesByVM[a]), cmp.Compare(a, b))
	})
	best := t.getHost(vms[0])
	merged.VMs = slices.DeleteFunc(vms, func(vm string) bool { return t.getHost(vm) != best })
	return merged, merged.TotalBytes() - bytesByHost[best]
}

// encodeSplitFiles returns the contents of job.split and job.splitmetainfo in Hadoop's Writable encoding.
func (p Plan) encodeSplitFiles(fileSystem string) (splits, index []byte) {
	splits = binary.BigEndian.AppendUint32([]byte("SPL"), 1)
	index = appendVLong([]byte("META-SPL\x01"), int64(len(p.Maps)))
	for _, m := range p.Maps {
		index = appendVLong(index, int64(len(m.VMs)))
		for _, vm := range m.VMs {
			index = appendText(index, vm)
		}
		index = appendVLong(appendVLong(index, int64(len(splits))), m.TotalBytes())

		splits = appendText(splits, p.splitClass)
		fields := []func(job.FileRange){
			func(fileRange job.FileRange) {
				if !job.IsURI(fileRange.File) {
					fileRange.File = fileSystem + fileRange.File
				}
				splits = appendText(splits, fileRange.File)
			},
			func(fileRange job.FileRange) { splits = appendLong(splits, fileRange.Offset) },
			func(fileRange job.FileRange) { splits = appendLong(splits, fileRange.Length) },
		}
		if p.combined {
			// A CombineFileSplit is encoded as its total length, followed by the arrays of lengths, paths and offsets.
			splits, fields = appendLong(splits, m.TotalBytes()), append(fields[2:], fields[:2]...)
		}
		for _, writeField := range fields {
			if p.combined {
				splits = binary.BigEndian.AppendUint32(splits, uint32(len(m.Ranges)))
			}
			for _, fileRange := range m.Ranges {
				writeField(fileRange)
			}
		}
	}
	return splits, index
}

func appendLong(to []byte, value int64) []byte {
	return binary.BigEndian.AppendUint64(to, uint64(value))
}

// appendVLong encodes a non-negative value: one byte if it is below 128, otherwise a length byte and the big-endian bytes.
func appendVLong(to []byte, value int64) []byte {
	if value < 128 {
		return append(to, byte(value))
	}
	length := (bits.Len64(uint64(value)) + 7) / 8
	return append(append(to, byte(-112-length)), appendLong(nil, value)[8-length:]...)
}

func appendText(to []byte, text string) []byte {
	return append(appendVLong(to, int64(len(text))), text...)
}
