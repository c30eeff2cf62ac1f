package doctor

import (
	"context"
	"crypto/tls"
	"errors"
	"net"

	"heddle/coordinator/api"
	"heddle/internal/agentapi"
	"heddle/internal/config"
)

const (
	fixUseCertificate = "run this on a machine that has a good certificate"
	fixUseSameCA      = "check the address, and give both machines ca.pem and their own files from one run of \"heddle certs\""
)

func isDialError(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}

// mayBeResizing is false if the result of GetStatus shows that the coordinator is not running or keeps the base sizes.
func mayBeResizing(status api.Status, err error) bool {
	return !isDialError(err) && (err != nil || !status.DryRun && status.FallbackReason == "")
}

// checkCoordinator returns a function that reports whether the coordinator may have been resizing during this call, or may be now.
func checkCoordinator(ctx context.Context, s *section, client *api.Client) (mayHaveResized func() bool) {
	if client == nil {
		s.addFinding(Unchecked, fixUseCertificate, "it cannot be called without a certificate")
		return func() bool { return true }
	}
	status, err := client.GetStatus(ctx)
	switch {
	case isDialError(err):
		s.addFinding(Warning, `start "heddle coordinator" once there are no problems, or correct the file's coordinator address`, "it is not running: %v", errors.Unwrap(err))
	case err != nil:
		s.addErrors(err, fixUseSameCA)
	case status.DryRun:
		s.addFinding(Warning, "restart it without --dry-run", "it is in a dry run")
	default:
		s.addFinding(OK, "", "it answers, with policy %s", status.Policy)
	}
	if err == nil {
		if err := client.CheckHealth(ctx); err != nil {
			s.addFinding(Problem, "mend that, and run this on the coordinator's machine too", "it is not healthy: %v", err)
		}
	}
	if status.Offload != nil && status.Offload.Error != "" {
		s.addFinding(Problem, "mend that, or correct the file's offload section", "it cannot offload: %s", status.Offload.Error)
	}
	for _, vm := range status.VMs {
		if vm.MembershipError != "" {
			s.addFinding(Problem, "mend that: it is tried again every few seconds", "%s cannot join or leave its cluster: %s", vm.Name, vm.MembershipError)
		}
	}
	if status.Error != "" {
		s.addFinding(Warning, "see its log", "its last action failed: %s", status.Error)
	}
	return func() bool { return mayBeResizing(status, err) || err == nil && mayBeResizing(client.GetStatus(ctx)) }
}

func checkAgent(ctx context.Context, s *section, host config.Host, tlsConfig *tls.Config) {
	if tlsConfig == nil {
		s.addFinding(Unchecked, fixUseCertificate, "it and its VMs' back end cannot be checked without a certificate")
		return
	}
	report, err := agentapi.NewClient(host, tlsConfig, nil).GetReport(ctx)
	switch {
	case isDialError(err):
		s.addFinding(Problem, `start "heddle agent" on that host, or correct its agent address`, "it is not running: %v", errors.Unwrap(err))
		return
	case err != nil:
		s.addErrors(err, fixUseSameCA)
		return
	case report.DryRun:
		s.addFinding(Warning, "restart it without --dry-run", "it is in a dry run, so the coordinator will not steer")
	}
	const fixSyncDeployment = "give every machine the same deployment file, and restart the agent"
	usableCount := 0
	for _, vm := range host.VMs {
		switch vmReport, known := report.VMs[vm.Name]; {
		case !known:
			s.addFinding(Problem, fixSyncDeployment, "it does not know %s", vm.Name)
		case vmReport.Error != "":
			s.addFinding(Problem, "start the VM, or correct its backend, cgroup or domain and restart the agent",
				"back end %s cannot use %s: %s", host.Backend, vm.Name, vmReport.Error)
		default:
			usableCount++
			if vmReport.VCPUs != vm.VCPUs && !vm.Exclude {
				s.addSizeMismatch("wait for the lease to run out, or else "+fixSyncDeployment, "%s runs %d vCPUs, and its base is %d", vm.Name, vmReport.VCPUs, vm.VCPUs)
			}
		}
		delete(report.VMs, vm.Name)
	}
	if len(report.VMs) > 0 {
		s.addFinding(Problem, fixSyncDeployment, "it has VMs that this file does not list: %s", joinSortedKeys(report.VMs))
	}
	if usableCount == len(host.VMs) {
		s.addFinding(OK, "", "it answers, and back end %s reads all of its VMs", host.Backend)
	}
}
