package observer

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"heddle/internal/config"
	"heddle/internal/model"
)

func TestReadNodesPreservesMemoryAndUsageDuringResize(t *testing.T) {
	schedulerReports := make(chan string, 3)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"nodes":{"node":{"nodeHostName":"vm",%s"totalResource":{"memory":4096,"vCores":3}}}}`, <-schedulerReports)
	}))
	defer server.Close()
	c := newCluster(&config.Deployment{}, config.Cluster{ResourceManager: server.URL}, nil, false, nil)
	for _, report := range []string{
		`"usedResource":{"memory":1536,"vCores":3},"availableResource":{"memory":2560,"vCores":0},`,
		``,
		`"usedResource":{"memory":1536,"vCores":3},"availableResource":{"memory":3072,"vCores":1},`,
	} {
		schedulerReports <- report
		require.NoError(t, c.readNodes(t.Context()))
		vm := model.VM{Name: "vm", Base: model.Resources{MemoryMB: 1024, VCores: 2}}
		c.populateNodeFields(&vm)
		require.Equal(t, model.Resources{MemoryMB: 4096, VCores: 3}, vm.Size, report)
		require.Equal(t, model.Resources{MemoryMB: 4096, VCores: 2}, vm.Base, report)
		require.Equal(t, 3, vm.Used.VCores, report)
	}
}
