package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"heddle/coordinator/api"
	"heddle/internal/config"
	"heddle/internal/hadoop/yarn"
)

func joinSortedKeys[T any](all map[string]T) string {
	return strings.Join(slices.Sorted(maps.Keys(all)), ", ")
}

func checkYARN(ctx context.Context, s *section, c config.Cluster, usesGate bool, vms []config.VM, pool ...config.VM) {
	const fixConnection = "start the ResourceManager, or correct resource_manager: it is the web address of each one. A secure cluster also needs a kerberos section"
	client := yarn.NewClient(c, nil)
	nodes, err := client.ListRunningNodes(ctx)
	if err != nil {
		s.addErrors(err, fixConnection)
		s.addFinding(Unchecked, "run this again when it answers", "its NodeManagers and settings need the ResourceManager")
		return
	}
	for _, vm := range pool {
		if _, member := nodes[vm.Name]; member {
			vms = append(slices.Clip(vms), vm)
		}
	}
	checkNodeManagers(s, nodes, vms, usesGate)

	initialCount := len(s.findings)
	limits, err := client.GetSchedulerSettings(ctx, nodes)
	if limits.ResizeUnsupportedReason != "" {
		s.addFinding(Warning, "use Hadoop 3.3 or later", "%s, so %s", limits.ResizeUnsupportedReason, api.ResizeUnsupportedNotice)
		return
	}
	if err != nil {
		s.addErrors(err, fixConnection)
		return
	}
	if usesGate {
		s.addErrors(errors.Join(limits.CheckGate(nodes), client.RequireAdmin(ctx)), fixConnection)
		checkQueueOrdering(s, limits.Queues)
	}
	if limits.PropertiesErr != nil {
		s.addFinding(Unchecked, "let the deployment's user read the ResourceManager's /conf", "the other settings cannot be read, so only the gate would resize nodes: %v", limits.PropertiesErr)
	} else {
		checkSettings(s, c, limits.Properties)
		site := readJobProperties(c, limits.Properties)
		checkStagingDirectory(s, c, site)
		if usesGate {
			checkGateSettings(s, site, limits)
		}
	}
	if len(s.findings) == initialCount {
		s.addFinding(OK, "", "its settings allow steering")
	}
	if !usesGate {
		checkElasticSettings(s, limits, nodes, vms)
	}
}

func checkNodeManagers(s *section, nodes map[string]yarn.Node, vms []config.VM, usesGate bool) {
	unlisted, runningCount := maps.Clone(nodes), 0
	for _, vm := range vms {
		node, up := nodes[vm.Name]
		delete(unlisted, vm.Name)
		if !up {
			s.addFinding(Problem, "start it, or make the VM's name and yarn.nodemanager.hostname the same", "no running NodeManager is named %s", vm.Name)
			continue
		}
		runningCount++
		if node.Size != vm.BaseResources() && !vm.Exclude {
			s.addSizeMismatch("make vcpus and memory_mb equal to its yarn.nodemanager.resource.cpu-vcores and memory-mb, and restart its agent",
				"the NodeManager of %s has %d vcores and %d MB, and its base is %d and %d", vm.Name, node.Size.VCores, node.Size.MemoryMB, vm.VCPUs, vm.MemoryMB)
		}
	}
	if len(unlisted) > 0 && !usesGate {
		s.addFinding(Advice, "list each as a VM of this cluster under exactly that name", "NodeManagers that the file does not list are left unchanged: %s", joinSortedKeys(unlisted))
	} else if len(unlisted) > 0 {
		s.addFinding(Problem, "list each as a VM of this cluster under exactly that name, or stop it",
			"NodeManagers that the file does not list would take containers while the others are shut: %s", joinSortedKeys(unlisted))
	}
	if runningCount == len(vms) {
		s.addFinding(OK, "", "every VM has a running NodeManager")
	}
}

func checkQueueOrdering(s *section, queues []yarn.Queue) {
	for _, q := range queues {
		if !strings.HasPrefix(q.Ordering, "fifo") {
			s.addFinding(Problem, fmt.Sprintf("set yarn.scheduler.capacity.%s.ordering-policy to fifo", q.Path),
				"queue %s has ordering %q, so a job's priority does not win it a slot", q.Path, q.Ordering)
		}
	}
}
