package golden_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// timeMasks maps each pattern of a wall-clock value in the status output to its replacement. The patterns do not overlap.
var timeMasks = map[*regexp.Regexp]string{
	regexp.MustCompile(`"time": "[^"]+"`):           `"time": "TIME"`,
	regexp.MustCompile(`(?m)"seconds": [\d.e+-]+$`): `"seconds": "SECONDS"`,
	regexp.MustCompile(`(?m)^\d\d:\d\d:\d\d`):       "HH:MM:SS",
	regexp.MustCompile(`(?m)  \d+s( +|$)`):          "  SECONDS  ",
}

func maskTimes(text string) string {
	for pattern, replacement := range timeMasks {
		text = pattern.ReplaceAllString(text, replacement)
	}
	return text
}

// In both deployments every cycle of the coordinator has the same result, so the output does not depend on the cycle count.
func TestStatusOfCoordinator(t *testing.T) {
	for name, args := range map[string][]string{"steering": {"coordinator"}, "dry-run": {"coordinator", "--dry-run"}} {
		t.Run(name, func(t *testing.T) {
			d := newDeployment(t, name)
			d.startDaemon(t, "coordinator", args...)
			assertGolden(t, "status/"+name+".json", maskTimes(d.runCommand(t, "status", "--json")))
			assertGolden(t, "status/"+name+".txt", maskTimes(d.runCommand(t, "status")))
		})
	}
}

// The command decodes the response and encodes it again, so a renamed or removed key is missing from its output.
func TestStatusPreservesEveryKey(t *testing.T) {
	d := newDeployment(t, "all-keys")
	output := d.runCommand(t, "status", "--json")
	require.JSONEq(t, encodeJSON(t, d.responses["coordinator"]["/v1/status"]), output)
	assertGolden(t, "status/all-keys.json", output)
	assertGolden(t, "status/all-keys.txt", d.runCommand(t, "status"))
}

func TestStatusOmitsOnlyOptionalKeys(t *testing.T) {
	d := newDeployment(t, "zero-values")
	assertGolden(t, "status/zero-values.json", d.runCommand(t, "status", "--json"))
	assertGolden(t, "status/zero-values.txt", d.runCommand(t, "status"))
}
