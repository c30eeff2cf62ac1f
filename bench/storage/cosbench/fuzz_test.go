package cosbench

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzWorkload(f *testing.F) {
	f.Add([]byte(`<workload config="cprefix=c"><storage type="swift" config="timeout=1500"/><workflow config="containers=r(1,4)">
	<workstage><work type="prepare" workers="2" config="objects=1-10;sizes=h(1|3|3,10|10|1)KB"/></workstage>
	<workstage closuredelay="3"><work workers="4" runtime="5" division="object"><operation type="read" ratio="80" config="objects=u(1,10)"/>
	<operation type="write" ratio="20" config="objects=s(11,20);sizes=c(64)MB"/></work></workstage></workflow></workload>`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if w, err := Parse("w.xml", text); err != nil {
			require.ErrorContains(t, err, "w.xml")
		} else {
			require.Positive(t, w.ComputeStats().Stages)
		}
	})
}
