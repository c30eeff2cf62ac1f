package config

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzDeployment(f *testing.F) {
	example, err := os.ReadFile("../../configs/heddle.example.yaml")
	require.NoError(f, err)
	f.Add(example)
	f.Add([]byte("clusters: [&a {name: a}, *a, null]\nhosts: [{power_curve: [1, .nan], uplink: 1Gbit, vms: [{disk: 1MB}]}]\noffload: {nodes: [{}]}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		var d Deployment
		if DecodeYAML(text, &d) != nil {
			return
		}
		d.SetDefaults()
		if len(d.validateSettings(testNames)) > 0 {
			return
		}
		for _, host := range d.Hosts {
			free := host.Cores
			for _, vm := range host.VMs {
				require.True(t, 0 < vm.MinVCPUs && vm.MinVCPUs <= vm.VCPUs && vm.VCPUs <= min(vm.MaxVCPUs, free), "%+v", host)
				free -= vm.VCPUs
			}
		}
	})
}
