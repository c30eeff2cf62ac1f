package cosbench

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func loadWorkload(t *testing.T, text string) (*Workload, error) {
	path := filepath.Join(t.TempDir(), "w.xml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return Load(path)
}

func TestLoadInheritsConfigAndComputesStats(t *testing.T) {
	w, err := loadWorkload(t, "\ufeff"+`<workload config="cprefix=outer;oprefix=o;HASHCHECK=True" trigger="x">
	<auth type="swauth" config="username=u; password=a=b"/><storage type="swift" config="policy=gold;timeout=1500"/>
	<workflow config="containers=r(1,4)">
	<workstage><work type="prepare" workers="2" runtime="9" config="objects=1-10;sizes=h(1|3|3,10|10|1)KB"/></workstage>
	<workstage name="delay" closuredelay="3"><work type="delay"/></workstage>
	<workstage><storage type="s3" config="policy=other"/>
		<work workers="4" runtime="5" division="container" config="cprefix=inner">
			<operation type="read" config="objects=u(1,10)"/><operation type="write" ratio="0"/></work>
		<work workers="3" totalOps="3"><operation type="list"/></work>
	</workstage></workflow></workload>`)
	require.NoError(t, err)
	require.Equal(t, Stats{3, 4, 7, 40, 160_000}, w.ComputeStats())
	require.Equal(t, []string{"line 1: <workload>: attribute trigger is not executed"}, w.Warnings)
	first, main := w.Stages[0].Works[0], w.Stages[2].Works[0]
	require.Equal(t, []any{"gold", 1500 * time.Millisecond, "a=b", 0.0},
		[]any{first.Storage.Policy, first.Storage.Timeout, string(first.Storage.Credentials.Key), first.FailureLimit})
	require.Equal(t, []any{"s3", "", 0.2}, []any{main.Storage.Type, main.Storage.Policy, main.FailureLimit})
	read := main.Operations[0]
	require.Equal(t, []any{"inner2", "o7", true, true, false},
		[]any{read.Containers.FormatName(2), read.Objects.FormatName(7), read.HashCheck, read.Containers.Divided, read.Objects.Divided})
}

func TestParseErrorsIncludeLineAndCause(t *testing.T) {
	for work, expected := range map[string]string{
		`<work config="key=<key>"/>`: `not well-formed XML: an attribute contains "<"`,
		`<work config="a&secret;"/>`: `unescaped "&"`,
		`<job/>`:                     "<job> is not allowed in <workstage>",
		`<work workers="${n}"/>`:     `workers is "${n}"`,
		`<work workers="1"><operation type="list"/></work>`:                                                             "has no stop condition",
		`<work workers="8" totalOps="4"><operation type="list"/></work>`:                                                "cannot be divided among 8",
		`<work workers="1" runtime="1"><operation type="list" ratio="90"/></work>`:                                      "sum to 90",
		`<work workers="1" runtime="1"><operation type="head"/></work>`:                                                 `type "head"`,
		`<work workers="3" runtime="1" division="container"><operation type="list" config="containers=u(1,2)"/></work>`: "2 containers cannot be divided among 3",
		`<work workers="1" type="init" config="containers=u(1,2)"/>`:                                                    "requires a range",
		`<work workers="1" type="init" config="containers=r(2,1)"/>`:                                                    "lower bound 2 exceeds upper bound 1",
		`<work workers="1" type="init" config="containers=r(1,2);cprefix=a/"/>`:                                         `must not contain "/"`,
		`<work workers="1" type="prepare" config="containers=r(1,2);objects=r(1,2);sizes=c(1)"/>`:                       "unit must be B",
	} {
		_, err := loadWorkload(t, "<workload><workflow><workstage>\n"+work+"\n</workstage></workflow></workload>")
		require.ErrorContains(t, err, "w.xml: line 2: ", work)
		require.ErrorContains(t, err, expected)
	}
}

func TestSelectorsSampleExpectedValues(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	sampleValues := func(text string, divided bool, workers ...int) (values []int64) {
		s, err := parseSelector(text)
		require.NoError(t, err)
		s.Divided = divided
		sample := s.NewSampler(3)
		for _, worker := range workers {
			values = append(values, sample(worker, random))
		}
		return values
	}
	require.Equal(t, []int64{1, 1}, sampleValues("c(1,10)", false, 0, 1))
	require.Equal(t, []int64{4, 5, 6, 4}, sampleValues("S( 4, 6 )", false, 0, 1, 2, 2))
	require.Equal(t, []int64{1, 2, 3, 1, 4, 5, 4, 6, 7}, sampleValues("r(1,7)", true, 0, 0, 0, 0, 1, 1, 1, 2, 2))
	require.Equal(t, []int64{3, 1, 2}, sampleValues("u(1,3)", true, 2, 0, 1))
	counts := map[int64]float64{}
	for _, number := range sampleValues("h(1|2|6,9|9|2,5|5|0)", false, make([]int, 8000)...) {
		counts[number]++
	}
	require.InDeltaMapValues(t, map[int64]float64{1: 3000, 2: 3000, 9: 2000}, counts, 150)
}

func TestLoadParsesCompleteWorkloadFiles(t *testing.T) {
	for path, expected := range map[string]Stats{
		"testdata/keystone.xml":   {6, 7, 9, 150, 150 * 4096},
		"testdata/operations.xml": {3, 3, 6, 20, 20 * 2e6},
	} {
		w, err := Load(path)
		require.NoError(t, err)
		require.Equal(t, expected, w.ComputeStats(), path)
		require.Empty(t, w.Warnings, path)
	}
	_, err := loadWorkload(t, "<workload>\n<workstage/></workload>")
	require.ErrorContains(t, err, "line 2: <workstage> is not allowed in <workload>")

	// COSBench's sample files are not in the repository, so they are checked only if present.
	paths, err := filepath.Glob("../../../../shared/data/cosbench/*.xml")
	require.NoError(t, err)
	expectedErrors := map[string]string{"s3-config-sample.xml": "line 4: not well-formed", "librados-sample-annotated.xml": "<workstage> is not allowed in <workload>"}
	for _, path := range paths {
		w, err := Load(path)
		if expected, ok := expectedErrors[filepath.Base(path)]; ok {
			require.ErrorContains(t, err, expected)
			continue
		}
		require.NoError(t, err)
		require.Positive(t, w.ComputeStats().PrepareBytes, path)
	}
}
