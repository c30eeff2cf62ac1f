package mapreduce

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/internal/hadoop/hdfs"
	"heddle/internal/job"
	"heddle/internal/model"
)

func TestDescribeJob(t *testing.T) {
	planner := Planner{Topology: Topology{HostByVM: map[string]string{"vm1": "host1", "vm2": "host1", "vm3": "host2"}}}
	files := []File{{Path: "/in", Size: 100, BlockSize: 100, Blocks: []hdfs.Block{{Length: 100, Hosts: []string{"vm1", "vm2", "vm3"}}}}}
	streaming, errNoCopy := job.Step{Streaming: &job.Streaming{Mapper: "cat"}}, errors.New("no copy")
	newStorage := func(err error) *OffloadTarget {
		return &OffloadTarget{planner, func([]File) ([]File, error) { return []File{{Path: "/copy", Size: 100, BlockSize: 25}}, err }}
	}
	for name, c := range map[string]struct {
		steps               []job.Step
		storage             *OffloadTarget
		urgent, offloadable bool
		mapCount            int
		err                 error
	}{
		"driver":       {steps: []job.Step{{Jar: &job.Jar{}}}, storage: newStorage(nil), mapCount: 1},
		"two steps":    {steps: []job.Step{streaming, streaming}, storage: newStorage(nil), mapCount: 1},
		"no offload":   {steps: []job.Step{streaming}, mapCount: 2},
		"urgent":       {steps: []job.Step{streaming}, storage: newStorage(nil), urgent: true, mapCount: 2},
		"missing copy": {steps: []job.Step{streaming}, storage: newStorage(errNoCopy), mapCount: 2, err: errNoCopy},
		"offloadable":  {steps: []job.Step{streaming}, storage: newStorage(nil), mapCount: 4, offloadable: true},
	} {
		actual, err := planner.DescribeJob(model.Job{ID: 7, Urgent: c.urgent}, c.steps, files, c.storage)
		require.ErrorIs(t, err, c.err, name)
		require.Equal(t, model.Job{
			ID: 7, Urgent: c.urgent, InputBytes: 100, InputBytesByHost: map[string]int64{"host1": 100, "host2": 100}, MapCount: c.mapCount, Offloadable: c.offloadable,
		}, actual, name)
	}
}
