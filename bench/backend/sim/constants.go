package sim

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"heddle/internal/config"
	"heddle/internal/jsonfile"
)

// ConstantsFormat is the format version of a constants file.
const ConstantsFormat = 1

// MinConstant and MaxConstant bound every constant.
const (
	MinConstant = 1e-4
	MaxConstant = 100
)

//go:embed constants.json
var builtInConstants []byte

// Constants are the model's machine-dependent parameters. They are the same for every arm.
type Constants struct {
	Format   int    `json:"format"`
	FittedOn string `json:"fitted_on"`
	// Values has an entry for each key in requiredKeys. The map cost of a job kind may be missing.
	Values map[string]float64 `json:"values"`
}

// Keys of Constants.Values. A cost is in seconds of a physical core, and a delay in seconds without CPU use.
const (
	// These costs are for JVMs with fast-start options and class data sharing, and for uber tasks.
	amCost       = "master_cpu"
	taskCost     = "task_cpu"
	uberTaskCost = "inline_task_cpu"
	clientCost   = "client_cpu"
	commitCost   = "commit_cpu"
	// defaultJVMFactor multiplies those costs for a JVM with Hadoop's default options.
	defaultJVMFactor = "plain_jvm_factor"
	// daemonCost is the CPU cost per second of a VM's daemons.
	daemonCost = "daemon_cpu"
	// idleCost is the CPU cost per second of each container, whose JVM reports and polls even when its task makes no progress.
	idleCost     = "idle_jvm_cpu"
	launchDelay  = "launch_seconds"
	submitDelay  = "submit_seconds"
	offerDelay   = "grant_seconds"
	hotplugDelay = "plug_seconds"
	getCost      = "get_cpu"
	putCost      = "put_cpu"
	// interference is the relative increase in Swift's service time per batch task on a core, unless batch work is isolated.
	interference = "interference"
	// offloadFactor multiplies every cost of a job on the storage cluster.
	offloadFactor = "offload_factor"
)

// FormatMapCostKey returns the key of the CPU cost per MiB of input for a job kind, maps and reduces combined.
func FormatMapCostKey(kind string) string { return mapCostPrefix + kind }

const mapCostPrefix = "cpu_per_mib."

var requiredKeys = []string{
	amCost, taskCost, uberTaskCost, clientCost, commitCost, defaultJVMFactor, daemonCost, idleCost, launchDelay, submitDelay, offerDelay, hotplugDelay,
	getCost, putCost, interference, offloadFactor,
}

// ReadConstants reads the file at path. If path is empty, it returns the built-in constants, fitted on the project's testbed.
func ReadConstants(path string) (c Constants, err error) {
	if path == "" {
		err = json.Unmarshal(builtInConstants, &c)
		return c, err
	}
	if err := jsonfile.ReadVersionedFile(path, ConstantsFormat, &c); err != nil {
		return c, err
	}
	var p config.ValidationErrors
	for _, name := range requiredKeys {
		_, ok := c.Values[name]
		p.RequireTrue(ok, "values.%s: is missing", name)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Values)) {
		p.RequireTrue(slices.Contains(requiredKeys, name) || isMapCostKey(name), "values.%s: unknown constant", name)
		p.RequireTrue(c.Values[name] >= MinConstant && c.Values[name] <= MaxConstant, "values.%s: must be from %g to %d", name, MinConstant, MaxConstant)
	}
	p.RequireTrue(len(c.Values) > len(requiredKeys), "values: at least one %s key is required", FormatMapCostKey("KIND"))
	return c, p.Err(path)
}

// ComputeChecksum returns a hash that depends only on c.Values.
func (c Constants) ComputeChecksum() string {
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, c.Values)))
}

// LookupCostPerMiB returns the CPU cost per MiB for kind, or the median of the other kinds if it was not fitted.
func (c Constants) LookupCostPerMiB(kind string) float64 {
	if cost, fitted := c.Values[FormatMapCostKey(kind)]; fitted {
		return cost
	}
	var costs []float64
	for name, cost := range c.Values {
		if isMapCostKey(name) {
			costs = append(costs, cost)
		}
	}
	slices.Sort(costs)
	return costs[len(costs)/2]
}

func isMapCostKey(name string) bool { return strings.HasPrefix(name, mapCostPrefix) }
