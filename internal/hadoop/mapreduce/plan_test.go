package mapreduce

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"heddle/internal/config"
	"heddle/internal/hadoop/hdfs"
	"heddle/internal/job"
)

const mib = 1 << 20

var (
	slowUplinkTopology   = Topology{UplinkBytesPerSecond: 2.5e6, PlacesAMs: true, HostByVM: map[string]string{"h1v1": "h1", "h1v2": "h1", "h2v1": "h2", "h2v2": "h2"}}
	classArchiveSettings = config.Jobs{ClassArchive: "/opt/classes.jsa", ClassArchiveJars: "/opt/jars/*"}
)

// newSingleBlockFiles returns one single-block file of size bytes per element of vms.
func newSingleBlockFiles(size int64, vms ...string) (files []File) {
	for i, vm := range vms {
		files = append(files, File{fmt.Sprint("/in/", i), "", size, 128 * mib, []hdfs.Block{{Length: size, Hosts: []string{vm}}}})
	}
	return files
}

func newStreamingStep(maxCombinedBytes int64, jobProperties Properties) job.Step {
	return job.Step{MaxCombinedSplitBytes: maxCombinedBytes, Streaming: &job.Streaming{Mapper: "cat"}, Properties: Properties{"mapreduce.job.maps": "1"}.WithOverrides(jobProperties)}
}

func mustBuildPlan(t *testing.T, site Properties, s job.Step, files []File) Plan {
	p, err := Site{Properties: site}.BuildPlan(s, files, classArchiveSettings, slowUplinkTopology)
	require.NoError(t, err)
	return p
}

func TestSplitBoundariesMatchHadoop(t *testing.T) {
	getSplitLengths := func(name string, size int64, jobProperties Properties) (result []int64) {
		for _, m := range mustBuildPlan(t, nil, job.Step{Streaming: &job.Streaming{}, Properties: jobProperties}, []File{{Path: name, Size: size, BlockSize: 100}}).Maps {
			result = append(result, m.TotalBytes())
		}
		return result
	}
	require.Equal(t, []int64{26, 25}, getSplitLengths("/a", 51, nil), "streaming defaults to mapreduce.job.maps=2")
	require.Equal(t, []int64{110, 100, 100}, getSplitLengths("/a", 310, nil), "the last split may exceed the split size by 10%")
	require.Equal(t, []int64{100, 100, 100, 11}, getSplitLengths("/a", 311, nil))
	require.Equal(t, []int64{200, 111}, getSplitLengths("/a", 311, Properties{"mapreduce.input.fileinputformat.split.minsize": "200"}))
	require.Equal(t, []int64{311}, getSplitLengths("/a.gz", 311, nil))
	require.Equal(t, []int64{0}, getSplitLengths("/a", 0, nil))
}

func TestPlanCombinesSplitsPerHost(t *testing.T) {
	files := newSingleBlockFiles(32*mib, "h1v1", "h2v1", "h1v2", "h1v2", "h2v1")
	p := mustBuildPlan(t, nil, newStreamingStep(128*mib, nil), files)
	require.Len(t, p.Maps, 2)
	require.Equal(t, []string{"h1v2", "h1v1"}, p.Maps[0].VMs)
	require.EqualValues(t, 96*mib, p.Maps[0].TotalBytes())
	require.False(t, p.Uber)

	require.Len(t, mustBuildPlan(t, nil, newStreamingStep(0, nil), files).Maps, 5, "MaxCombinedSplitBytes=0 must disable combining")
	require.Len(t, mustBuildPlan(t, Properties{CombinedSplitSizeProperty: "1GiB"}, newStreamingStep(0, nil), files).Maps, 5, "a site property must not override MaxCombinedSplitBytes=0")
	for _, jobProperties := range []Properties{{CombinedSplitSizeProperty: "0"}, {"mapreduce.job.maps": "5"}, {"mapreduce.input.fileinputformat.split.maxsize": "1"}} {
		require.Len(t, mustBuildPlan(t, nil, newStreamingStep(128*mib, jobProperties), files).Maps, 5, jobProperties)
	}
}

func TestCombineSplitsPreservesRangesAndHostLocality(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		var splits []job.MapInput
		for i := range rapid.IntRange(0, 40).Draw(t, "maps") {
			vms := rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"h1v1", "h1v2", "h2v1", "h2v2", "stranger"}), 1, 3, rapid.ID).Draw(t, "vms")
			splits = append(splits, job.MapInput{Ranges: []job.FileRange{{File: fmt.Sprint(i), Length: rapid.Int64Range(0, 100).Draw(t, "length")}}, VMs: vms})
		}
		limit, topology := rapid.Int64Range(1, 300).Draw(t, "limit"), Topology{HostByVM: slowUplinkTopology.HostByVM}
		remaining := map[string]job.MapInput{}
		for _, m := range splits {
			remaining[m.Ranges[0].File] = m
		}
		for _, m := range combineSplits(splits, limit, topology) {
			require.True(t, len(m.Ranges) == 1 || m.TotalBytes() <= limit)
			for _, fileRange := range m.Ranges {
				original, found := remaining[fileRange.File]
				require.True(t, found, "file range appears in two splits")
				require.Equal(t, original.Ranges[0], fileRange)
				onHost := slices.ContainsFunc(original.VMs, func(vm string) bool { return topology.getHost(vm) == topology.getHost(m.VMs[0]) })
				require.True(t, onHost || fileRange.Length == 0, "file range has no replica on the split's host")
				delete(remaining, fileRange.File)
			}
		}
		require.Empty(t, remaining)
	})
}

func TestPlanEnablesUberOnlyForSmallJobs(t *testing.T) {
	require.True(t, mustBuildPlan(t, nil, newStreamingStep(128*mib, nil), newSingleBlockFiles(32*mib, "h1v1", "h1v2")).Uber)
	require.True(t, mustBuildPlan(t, nil, newStreamingStep(128*mib, nil), newSingleBlockFiles(mib, "h1v1", "h2v1")).Uber, "a 1 MiB remote read is below cheapReadThreshold")
	require.False(t, mustBuildPlan(t, nil, newStreamingStep(0, nil), newSingleBlockFiles(10, "h1v1", "h1v1")).Uber, "map tasks of unknown cost must run in parallel")
	for _, jobProperties := range []Properties{
		{uberProperty: "false"}, {reduceCountProperty: "2"}, {"mapreduce.map.memory.mb": "4096"}, {"mapreduce.map.env": "A=b"}, {"mapreduce.map.java.opts": "-Dx=y"},
	} {
		require.False(t, mustBuildPlan(t, nil, newStreamingStep(mib, jobProperties), newSingleBlockFiles(10, "h1v1")).Uber, jobProperties)
	}
	sharedEnv := Properties{"mapreduce.map.env": "HADOOP_MAPRED_HOME=/opt", "yarn.app.mapreduce.am.env": "HADOOP_MAPRED_HOME=/opt"}
	require.True(t, mustBuildPlan(t, sharedEnv, newStreamingStep(mib, nil), newSingleBlockFiles(10, "h1v1")).Uber)
}

func TestJVMOptionsDependOnInputSizeAndKeepUserOverrides(t *testing.T) {
	small := mustBuildPlan(t, nil, newStreamingStep(0, nil), newSingleBlockFiles(mib, "h1v1", "h2v1")).properties
	large := mustBuildPlan(t, nil, newStreamingStep(0, nil), newSingleBlockFiles(100*mib, "h1v1", "h2v1")).properties
	for _, r := range []jvmRole{mapRole, reduceRole} {
		require.Contains(t, small[r.adminProperty], "TieredStopAtLevel=1")
		require.NotContains(t, large[r.adminProperty], "TieredStopAtLevel")
		require.Contains(t, large[r.adminProperty], "-XX:SharedArchiveFile=/opt/classes.jsa -cp /opt/jars/*:$CLASSPATH")
	}
	const heartbeat = "yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms"
	jobProperties := mustBuildPlan(t, Properties{heartbeat: "900", amRole.adminProperty: "-Dsite=1"}, newStreamingStep(0, Properties{mapRole.userProperty: "-XX:+UseG1GC"}), newSingleBlockFiles(mib, "h1v1")).properties
	require.Equal(t, "900", jobProperties[heartbeat])
	require.NotContains(t, jobProperties, mapRole.adminProperty)
	require.Regexp(t, "TieredStopAtLevel=1.* -Dsite=1$", jobProperties[amRole.adminProperty])
	require.NotContains(t, mustBuildPlan(t, nil, newStreamingStep(0, Properties{jvmTuningProperty: "false"}), nil).properties, amRole.adminProperty)
}

func TestDriverOverridesRespectUserClasspathFirst(t *testing.T) {
	tuned := Site{}.BuildDriverOverrides(nil, classArchiveSettings)
	require.Contains(t, tuned.GetString(mapRole.adminProperty, ""), "-cp /opt/jars/*")
	require.NotContains(t, tuned.WithOverrides(Properties{"mapreduce.job.user.classpath.first": "true"}).GetString(mapRole.adminProperty, ""), "-cp")
}

func TestPlanRejectsInvalidNumericProperties(t *testing.T) {
	for _, jobProperties := range []Properties{{reduceCountProperty: "two"}, {reduceCountProperty: "-1"}, {CombinedSplitSizeProperty: "lots"}, {"mapreduce.job.maps": "1000000000"}} {
		_, err := Site{}.BuildPlan(newStreamingStep(0, jobProperties), newSingleBlockFiles(100*mib, "h1v1"), classArchiveSettings, slowUplinkTopology)
		require.ErrorAs(t, err, new(PermanentError), jobProperties)
	}
}

func TestSupportsRESTSubmissionRejectsJavaClientFeatures(t *testing.T) {
	require.True(t, Site{}.SupportsRESTSubmission(job.Step{Inputs: []string{"/logs/2027-*"}, Streaming: &job.Streaming{Mapper: "count.py"}}))
	require.True(t, Site{}.SupportsRESTSubmission(job.Step{Example: &job.Example{Program: "wordcount"}}))
	for _, s := range []job.Step{
		{Example: &job.Example{Program: "terasort"}}, {Jar: &job.Jar{}},
		{Streaming: &job.Streaming{Mapper: "org.apache.hadoop.mapred.lib.IdentityMapper"}},
		{Streaming: &job.Streaming{}, Inputs: []string{"s3a://bucket/in"}}, newStreamingStep(0, Properties{"stream.map.input": "typedbytes"}),
		{Example: &job.Example{Program: "wordcount"}, Properties: Properties{"mapreduce.job.inputformat.class": "org.example.Format"}},
	} {
		require.False(t, Site{}.SupportsRESTSubmission(s), "%+v", s)
	}
}

func TestDeprecatedPropertyNamesOverrideSiteProperties(t *testing.T) {
	jobProperties := ResolveDeprecatedNames(Properties{"mapred.reduce.tasks": "4", "mapred.map.child.java.opts": "-XX:+UseG1GC", "mapred.job.name": "old", "mapreduce.job.name": "new"})
	p := mustBuildPlan(t, Properties{reduceCountProperty: "1"}, newStreamingStep(0, jobProperties), newSingleBlockFiles(mib, "h1v1")).properties
	require.Equal(t, []string{"4", "new", ""}, []string{p[reduceCountProperty], p["mapreduce.job.name"], p[mapRole.adminProperty]})
}

func TestReadSiteParsesConfigurationFiles(t *testing.T) {
	dir := t.TempDir()
	_, err := ReadSite(dir)
	require.ErrorContains(t, err, "contains no Hadoop site file")
	writeAndReadSite := func(text string) (Site, error) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "mapred-site.xml"), []byte(text), 0o600))
		return ReadSite(dir)
	}
	site, err := writeAndReadSite("\ufeff<?xml version=\"1.0\"?>\r\n<configuration><property><name> a </name><value>\r\n ${b}/x\r\n</value><final>true</final></property>" +
		"<property><name>b</name><value>&lt;y</value></property></configuration>")
	require.NoError(t, err)
	require.Equal(t, "<y/x", site.mergeJobProperties(Properties{"a": "mine"}).GetString("a", ""))
	site, err = writeAndReadSite(string(Properties{"a": "b"}.EncodeXML("other.xml")))
	require.NoError(t, err)
	require.False(t, site.SupportsRESTSubmission(newStreamingStep(0, nil)), "an XInclude file may set any property")
	_, err = writeAndReadSite("<configuration>\n<property>")
	require.ErrorContains(t, err, "mapred-site.xml: XML syntax error on line 2")
}

func TestUberWithoutAMPlacementRequiresCheapRemoteRead(t *testing.T) {
	topology := Topology{UplinkBytesPerSecond: slowUplinkTopology.UplinkBytesPerSecond, HostByVM: slowUplinkTopology.HostByVM}
	isUber := func(blockBytes int64) bool {
		p, err := Site{}.BuildPlan(newStreamingStep(128*mib, nil), newSingleBlockFiles(blockBytes, "h1v1"), config.Jobs{}, topology)
		require.NoError(t, err)
		return p.Uber
	}
	require.True(t, isUber(16*mib))
	require.False(t, isUber(32*mib))
	topology.HostByVM = map[string]string{"h1v1": "h1", "h1v2": "h1"}
	require.True(t, isUber(32*mib), "all VMs are on the host that stores the input")
}
