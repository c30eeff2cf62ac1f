package testbed

import (
	"cmp"
	_ "embed"
	"os"
	"strings"
)

const (
	latestHadoopVersion = "3.5.0"
	// addOpensJavaLangOption is required by older Hadoop releases, whose web servers do not support Java 17.
	addOpensJavaLangOption = "--add-opens=java.base/java.lang=ALL-UNNAMED"
)

//go:embed pom.xml
var pomTemplate string

// HadoopVersion is the release that the testbed runs.
var HadoopVersion = cmp.Or(os.Getenv("HEDDLE_HADOOP"), latestHadoopVersion)

// toolVersions are the versions of the streaming and examples jars, which some Maven mirrors lack for a Hadoop release.
type toolVersions struct{ streaming, examples string }

var hadoopReleases = map[string]toolVersions{
	latestHadoopVersion: {"3.4.2", "3.4.2"}, "3.4.2": {"3.4.2", "3.4.2"}, "3.3.5": {"3.3.5", "3.3.5"}, "3.2.4": {"3.2.4", "3.2.1"},
}

func renderHadoopPOM() []byte {
	versions := hadoopReleases[HadoopVersion]
	return []byte(strings.NewReplacer("${hadoop.version}", HadoopVersion, "${streaming.version}", versions.streaming, "${examples.version}", versions.examples).Replace(pomTemplate))
}
