package job

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/internal/config"
)

func TestBuildCommand(t *testing.T) {
	launchers := NewLaunchers(config.Jobs{HadoopHome: "/h", Hive: "beeline", HiveOptions: []string{"-u", "url"}}, "tool.jar")
	launchers.Script, launchers.Files = "script", []string{"file:///m.py#m.py"}
	for expected, step := range map[string]Step{
		"/h/bin/hadoop jar a.jar x": {Jar: &Jar{File: "a.jar", Args: []string{"x"}}},
		"beeline -u url --hiveconf a=1 --hiveconf b=2 --hivevar v=3 -f script": {Hive: &Hive{Variables: map[string]string{"v": "3"}}},
		"spark-submit --master yarn --conf a=1 --conf b=2 script x":            {Spark: &Spark{Args: []string{"x"}}},
		"/h/bin/hadoop jar tool.jar grep -D a=1 -D b=2 /in /out x":             {Example: &Example{Program: "grep", Args: []string{"x"}}},
		"/h/bin/hadoop jar tool.jar -D a=1 -D b=2 -files file:///m.py#m.py,hdfs:///a%2Cb,s3a://b/k -input /in -output /out -mapper m -combiner c -reducer r": {
			Streaming: &Streaming{Mapper: "m", Combiner: "c", Reducer: "r", CacheFiles: []string{"/a,b", "s3a://b/k"}},
		},
	} {
		step.Inputs, step.Output, step.Properties = []string{"/in"}, "/out", map[string]string{"b": "2", "a": "1"}
		require.Equal(t, strings.Fields(expected), step.BuildCommand(launchers))
	}
}

func TestBuildCommandOmitsUnsetStreamingOptions(t *testing.T) {
	step := Step{Inputs: []string{"/a", "/b"}, Output: "/out", Streaming: &Streaming{Mapper: "grep -v x"}}
	expected := []string{"hadoop", "jar", "s.jar", "-input", "/a", "-input", "/b", "-output", "/out", "-mapper", "grep -v x"}
	require.Equal(t, expected, step.BuildCommand(Launchers{Hadoop: "hadoop", Jar: "s.jar"}))
}
