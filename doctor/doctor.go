// Package doctor runs read-only checks on a deployment.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"heddle/coordinator/api"
	"heddle/internal/config"
	"heddle/internal/hadoop/yarn"
)

// Level is the severity of a finding.
type Level string

// Severity levels. Only Problem prevents Heddle from operating.
const (
	OK        Level = "ok"
	Unchecked Level = "unchecked"
	Advice    Level = "advice"
	Warning   Level = "warning"
	Problem   Level = "problem"
)

// Finding is the result of one check. Fix is set unless Level is OK.
type Finding struct {
	Level   Level  `json:"level"`
	Subject string `json:"subject"`
	What    string `json:"what"`
	Fix     string `json:"fix,omitempty"`
	// isSizeMismatch marks a size that differs from the base size, which is expected while the coordinator is resizing.
	isSizeMismatch bool
}

// section collects the findings about one subject.
type section struct {
	subject  string
	findings []Finding
}

func (s *section) addFinding(level Level, fix, format string, args ...any) {
	s.findings = append(s.findings, Finding{Level: level, Subject: s.subject, What: fmt.Sprintf(format, args...), Fix: fix})
}

func (s *section) addSizeMismatch(fix, format string, args ...any) {
	s.addFinding(Problem, fix, format, args...)
	s.findings[len(s.findings)-1].isSizeMismatch = true
}

// addErrors adds a Problem for each error joined in err. A yarn.SettingError's own Fix overrides fix.
func (s *section) addErrors(err error, fix string) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, inner := range joined.Unwrap() {
			s.addErrors(inner, fix)
		}
	} else if settingErr, ok := errors.AsType[yarn.SettingError](err); ok {
		s.addFinding(Problem, settingErr.Fix, "%s", settingErr.Problem)
	} else if err != nil {
		s.addFinding(Problem, fix, "%v", err)
	}
}

// CheckDeployment returns the findings for d, in the order of the deployment file.
func CheckDeployment(ctx context.Context, d *config.Deployment) []Finding {
	certificates, daemon := &section{subject: "certificates"}, &section{subject: "coordinator"}
	tlsConfig, hasCoordinatorKey := checkCertificates(certificates, d)
	var client *api.Client
	if tlsConfig != nil {
		client = api.NewClientWithTLS(d, tlsConfig, nil)
	}
	mayHaveResized := checkCoordinator(ctx, daemon, client)

	sections := []*section{certificates, daemon}
	var group sync.WaitGroup
	startCheck := func(subject string, checkSubject func(*section)) {
		s := &section{subject: subject}
		sections = append(sections, s)
		group.Go(func() { checkSubject(s) })
	}
	for _, host := range d.Hosts {
		startCheck("agent on "+host.Name, func(s *section) { checkAgent(ctx, s, host, tlsConfig) })
	}
	for _, c := range d.Clusters {
		var vms, pool []config.VM
		for _, host := range d.Hosts {
			vms = append(vms, slices.DeleteFunc(slices.Clone(host.VMs), func(vm config.VM) bool { return vm.Cluster != c.Name })...)
			pool = append(pool, slices.DeleteFunc(slices.Clone(host.VMs), func(vm config.VM) bool { return !vm.Pool })...)
		}
		startCheck("YARN of "+c.Name, func(s *section) { checkYARN(ctx, s, c, d.GatePolicy() != "", vms, pool...) })
		startCheck("HDFS of "+c.Name, func(s *section) { checkHDFS(ctx, s, c, vms) })
		if c.Jobs != nil {
			startCheck("jobs of "+c.Name, func(s *section) { checkJobs(s, *c.Jobs, hasCoordinatorKey) })
		}
	}
	if d.Offload != nil {
		startCheck("jobs of "+config.StorageCluster, func(s *section) { checkJobs(s, d.Offload.Jobs, hasCoordinatorKey) })
	}
	group.Wait()

	var findings []Finding
	for _, s := range sections {
		findings = append(findings, s.findings...)
	}
	isSizeMismatch := func(f Finding) bool { return f.isSizeMismatch }
	if slices.ContainsFunc(findings, isSizeMismatch) && mayHaveResized() {
		findings = append(slices.DeleteFunc(findings, isSizeMismatch), Finding{
			Level: Unchecked, Subject: "base sizes", What: "some differ, as they do while the coordinator steers",
			Fix: "run this again with a certificate, when no job is running",
		})
	}
	return findings
}
