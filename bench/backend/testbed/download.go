package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sirupsen/logrus"
)

// buildPOM returns a Maven project that depends on jars (GROUP:ARTIFACT:VERSION), without transitive dependencies.
func buildPOM(jars []string) []byte {
	project := []byte("<project><modelVersion>4.0.0</modelVersion><groupId>heddle</groupId><artifactId>testbed</artifactId><version>1</version><dependencies>")
	for _, jar := range jars {
		coordinates := strings.Split(jar, ":")
		project = fmt.Appendf(project, "<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version>"+
			"<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions></dependency>", coordinates[0], coordinates[1], coordinates[2])
	}
	return append(project, "</dependencies></project>"...)
}

// getCacheDir returns the per-user directory for downloads and testbed state.
func getCacheDir() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "heddle"), err
}

// ensureCached creates dir atomically, unless it exists. download writes under tempDir, and returns the directory to rename to dir.
func ensureCached(ctx context.Context, dir string, download func(ctx context.Context, tempDir string) (string, error)) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	tempDir, err := os.MkdirTemp(filepath.Dir(dir), "download-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tempDir)
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	result, err := download(ctx, tempDir)
	if err != nil {
		return err
	}
	if err := os.Rename(result, dir); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}

// fetchJars downloads project's dependencies to dir with Maven, so that the user's mirrors and proxies apply.
func fetchJars(ctx context.Context, description string, project []byte, dir string, log logrus.FieldLogger) error {
	return ensureCached(ctx, dir, func(ctx context.Context, tempDir string) (string, error) {
		if _, err := exec.LookPath("mvn"); err != nil {
			return "", fmt.Errorf("mvn is required to download %s: %s", description, installHint)
		}
		log.Infof("downloading %s with Maven (once)", description)
		if err := os.WriteFile(filepath.Join(tempDir, "pom.xml"), project, 0o644); err != nil {
			return "", err
		}
		maven := exec.CommandContext(ctx, "mvn", "--quiet", "--batch-mode", "--strict-checksums",
			"org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=jars")
		maven.Dir = tempDir
		return filepath.Join(tempDir, "jars"), runCommand(maven, "downloading "+description+" (check the network and Maven's settings.xml)")
	})
}

// pythonRuntime is a Python interpreter and its cached package directory.
type pythonRuntime struct{ executable, packageDir string }

// fetchPythonPackages installs requirements with pip, so that the user's mirrors and proxies apply.
func (t *Testbed) fetchPythonPackages(ctx context.Context, name string, requirements ...string) (pythonRuntime, error) {
	interpreterInfo, err := exec.CommandContext(ctx, "python3", "-c", "import pip, sys; print(sys.executable); print(sys.version)").Output()
	if err != nil {
		return pythonRuntime{}, fmt.Errorf("%s requires Python and pip: %s (%w)", name, installHint, err)
	}
	program, _, _ := strings.Cut(string(interpreterInfo), "\n")
	p := pythonRuntime{program, filepath.Join(t.cacheDir, strings.ToLower(name)+"-"+computeDigest(fmt.Append(interpreterInfo, requirements)))}
	return p, ensureCached(ctx, p.packageDir, func(ctx context.Context, tempDir string) (string, error) {
		t.log.Infof("downloading %s with pip (once)", name)
		pip := exec.CommandContext(ctx, program, append([]string{"-m", "pip", "install", "--quiet", "--prefer-binary", "--target", tempDir}, requirements...)...)
		return tempDir, runCommand(pip, "downloading "+name+" (check the network and pip's settings)")
	})
}

// buildArgv returns the command line that runs script with p.packageDir and without the system's site-packages.
func (p pythonRuntime) buildArgv(script string, args ...string) []string {
	return append([]string{"env", "PYTHONPATH=" + p.packageDir, p.executable, "-S", "-Wignore", script}, args...)
}
