package golden_test

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
	"go.yaml.in/yaml/v3"
)

// fixtureDirectory has the files that commit 7632ed3 wrote. -update does not change them.
const fixtureDirectory = "testdata/format1"

// copyFixture copies the directory fixtureDirectory/name to destination.
func copyFixture(t *testing.T, name, destination string) {
	t.Helper()
	require.NoError(t, os.CopyFS(destination, os.DirFS(filepath.Join(fixtureDirectory, name))))
}

// assertSubset checks that actual has every value of the decoded document expected. Its objects may have additional keys.
func assertSubset(t *testing.T, path string, expected, actual any) {
	t.Helper()
	switch expected := expected.(type) {
	case map[string]any:
		object, _ := actual.(map[string]any)
		for key, value := range expected {
			assertSubset(t, path+"."+key, value, object[key])
		}
	case []any:
		array, _ := actual.([]any)
		require.Len(t, array, len(expected), path)
		for index, value := range expected {
			assertSubset(t, fmt.Sprintf("%s[%d]", path, index), value, array[index])
		}
	default:
		assert.Equal(t, expected, actual, path)
	}
}

// assertFileSubset applies assertSubset to two JSON or YAML files.
func assertFileSubset(t *testing.T, expectedPath, actualPath string) {
	t.Helper()
	var expected, actual any
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, expectedPath)), &expected))
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, actualPath)), &actual))
	assertSubset(t, expectedPath+":", expected, actual)
}

// The report does not print every field of a trial. TestReadPreservesFormat1Fields in package record checks each field.
func TestFormat1RunDirectories(t *testing.T) {
	skipUnlessAMD64(t)
	for name, summaryPaths := range map[string][]string{
		"run":   {"summary.json"},
		"sweep": {"link=20Mbit/summary.json", "link=1Gbit/summary.json"},
	} {
		t.Run(name, func(t *testing.T) {
			runDirectory := t.TempDir()
			copyFixture(t, name, runDirectory)
			for _, path := range summaryPaths {
				require.NoError(t, os.Remove(filepath.Join(runDirectory, path)))
			}
			assertGolden(t, "format1/"+name+".txt", runHeddle(t, "bench", "report", runDirectory))
			for _, path := range summaryPaths {
				assertFileSubset(t, filepath.Join(fixtureDirectory, name, path), filepath.Join(runDirectory, path))
			}
		})
	}
}

// The simulator writes the experiment and the model that it has read, and a checksum of all constants.
func TestFormat1ExperimentModelAndConstants(t *testing.T) {
	outputDirectory := t.TempDir()
	experimentPath, modelPath := fixtureDirectory+"/run/experiment.yaml", fixtureDirectory+"/run/model.json"
	runHeddle(t, "bench", "run", experimentPath, "--engine", "sim", "--out", outputDirectory,
		"--model", modelPath, "--constants", fixtureDirectory+"/constants.json")
	assertFileSubset(t, experimentPath, filepath.Join(outputDirectory, "experiment.yaml"))
	assert.Equal(t, readFile(t, modelPath), readFile(t, outputDirectory, "model.json"))

	// Commit 7632ed3 simulated the sweep with the same constants file.
	type run struct{ Versions map[string]string }
	expected := decodeJSON[run](t, readFile(t, fixtureDirectory, "sweep/link=1Gbit/run.json"))
	actual := decodeJSON[run](t, readFile(t, outputDirectory, "run.json"))
	require.NotEmpty(t, expected.Versions["constants"])
	assert.Equal(t, expected.Versions["constants"], actual.Versions["constants"])
}

func TestFormat1ProfilesAndClaims(t *testing.T) {
	d := newDeployment(t, "state")
	copyFixture(t, "state", filepath.Join(d.directory, "state"))
	d.startDaemon(t, "coordinator", "coordinator")

	assert.Equal(t, readFile(t, fixtureDirectory, "state/coordinator/profiles.json"), d.runCommand(t, "status", "--profiles", "--json"))
	assertGolden(t, "format1/profiles.txt", d.runCommand(t, "status", "--profiles"))

	// Setting the claim of cluster c rewrites the file, with the loaded claims of clusters a and b.
	claimsPath := filepath.Join(d.directory, "state/coordinator/clusters.json")
	require.NoError(t, os.Remove(claimsPath))
	d.runCommand(t, "cluster", "arrive", "c", "--max-nodes", "0")
	assert.Equal(t, readFile(t, fixtureDirectory, "state/coordinator/clusters.json"), readFile(t, claimsPath))
}

func TestFormat1AgentNodes(t *testing.T) {
	d := newDeployment(t, "agent")
	copyFixture(t, "state", filepath.Join(d.directory, "state"))
	d.startDaemon(t, "agent-host1", "agent", "--host", "host1")

	// Assigning vm3 rewrites the file, with the loaded entries of vm1 and vm2.
	nodesPath := filepath.Join(d.directory, "state/nodes-host1.json")
	require.NoError(t, os.Remove(nodesPath))
	d.sendRequest(t, "coordinator", "agent-host1", http.MethodPut, "/v1/vms/vm3/node", `{"cluster": "a"}`)
	assert.Equal(t, readFile(t, fixtureDirectory, "state/nodes-host1.json"), readFile(t, nodesPath))
}

// Job 5 is running and max_running is 1, so jobs 6 and 7 stay queued.
func TestFormat1JobDatabase(t *testing.T) {
	const jobCount, databasePath = 7, "state/coordinator/queue/jobs.db"
	d := newDeployment(t, "queue")
	copyFixture(t, "state", filepath.Join(d.directory, "state"))
	expected := readDatabase(t, filepath.Join(d.directory, databasePath))
	require.Len(t, expected["jobs"].values, jobCount)
	killCoordinator := d.startDaemon(t, "coordinator", "coordinator")

	for id := uint64(1); id <= jobCount; id++ {
		assert.JSONEq(t, expected["jobs"].values[encodeID(id)], d.runCommand(t, "jobs", strconv.FormatUint(id, 10), "--json"), "job %d", id)
	}
	assertGolden(t, "format1/jobs.json", d.runCommand(t, "jobs", "--json"))

	// Resubmitting the spec of job 7 with its idempotency key returns job 7.
	spec := decodeJSON[map[string]any](t, expected["jobs"].values[encodeID(7)])
	for _, key := range []string{"id", "state", "accepted", "tag", "steps_done"} {
		delete(spec, key)
	}
	assert.JSONEq(t, expected["jobs"].values[encodeID(7)], d.sendRequest(t, "submitter", "coordinator", http.MethodPost, "/v1/jobs", encodeJSON(t, spec)))

	// Killing job 6 rewrites its record and appends its ID to the bucket "ended". Nothing else changes.
	killedJob := d.runCommand(t, "kill", "6", "--json")
	killCoordinator()
	actual := readDatabase(t, filepath.Join(d.directory, databasePath))
	assert.JSONEq(t, killedJob, actual["jobs"].values[encodeID(6)])
	expectedJob := decodeJSON[map[string]any](t, expected["jobs"].values[encodeID(6)])
	expectedJob["state"] = "killed"
	assertSubset(t, "job 6", expectedJob, decodeJSON[any](t, killedJob))
	expected["jobs"].values[encodeID(6)] = actual["jobs"].values[encodeID(6)]
	expected["ended"].sequence++
	expected["ended"].values[encodeID(expected["ended"].sequence)] = encodeID(6)
	assert.Equal(t, expected, actual)
}

// bucket is the content of a bbolt bucket.
type bucket struct {
	sequence uint64
	values   map[string]string
}

// readDatabase returns every bucket of the bbolt database at path, by name.
func readDatabase(t *testing.T, path string) map[string]*bucket {
	t.Helper()
	database, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: 10 * time.Second})
	require.NoError(t, err)
	defer database.Close()
	buckets := map[string]*bucket{}
	require.NoError(t, database.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(name []byte, stored *bbolt.Bucket) error {
			values := map[string]string{}
			buckets[string(name)] = &bucket{stored.Sequence(), values}
			return stored.ForEach(func(key, value []byte) error {
				values[string(key)] = string(value)
				return nil
			})
		})
	}))
	return buckets
}

func encodeID(id uint64) string { return string(binary.BigEndian.AppendUint64(nil, id)) }
