package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"heddle/bench/backend/testbed"
	"heddle/bench/experiment"
	"heddle/bench/record"
	"heddle/bench/report"
	"heddle/internal/config"
)

// trialSpec identifies a trial by its arm, repeat and seed.
type trialSpec struct {
	arm    experiment.Arm
	repeat int
	seed   uint64
}

// trialGroup is the trials of one repeat that run at the same time. The subject arm, if it is among them, is first.
type trialGroup []trialSpec

func (g trialGroup) listArmNames() (names []string) {
	for _, spec := range g {
		names = append(names, spec.arm.Name)
	}
	return names
}

// selectTestbed returns the index of the testbed for g[index]. It rotates with the repeat, so that no arm always uses the same testbed.
func (g trialGroup) selectTestbed(index, testbedCount int) int {
	return (index + g[index].repeat - 1) % testbedCount
}

func (s trialSpec) matchesTrial(trial record.Trial) bool {
	return trial.Arm == s.arm.Name && trial.Repeat == s.repeat
}

func newTrialSpec(e experiment.Experiment, armName string, repeat int) trialSpec {
	spec := trialSpec{e.Arms[slices.Index(e.ListArmNames(), armName)], repeat, e.Seed}
	if !e.SharedSeed {
		spec.seed += uint64(repeat - 1)
	}
	return spec
}

// listTrials returns the trials of the named arms, or of all. Their order is reversed in every second repeat, because a machine's speed drifts.
func listTrials(e experiment.Experiment, armNames []string) ([]trialSpec, error) {
	for _, name := range armNames {
		if !slices.Contains(e.ListArmNames(), name) {
			return nil, fmt.Errorf("experiment %s: unknown arm %q, expected one of %s", e.Name, name, strings.Join(e.ListArmNames(), ", "))
		}
	}
	var specs []trialSpec
	for repeat := 1; repeat <= e.Repeats; repeat++ {
		first := len(specs)
		for _, arm := range e.Arms {
			if (len(armNames) == 0 || slices.Contains(armNames, arm.Name)) && runsInRepeat(arm, repeat) {
				specs = append(specs, newTrialSpec(e, arm.Name, repeat))
			}
		}
		if repeat%2 == 0 {
			slices.Reverse(specs[first:])
		}
	}
	return specs, nil
}

func runsInRepeat(a experiment.Arm, repeat int) bool { return repeat <= cmp.Or(a.MaxRepeats, repeat) }

// groupTrials returns groups of up to concurrency trials for the specs that are missing from saved.
func groupTrials(e experiment.Experiment, specs []trialSpec, saved []record.Trial, concurrency int) (groups []trialGroup) {
	subjectName := report.SelectSubject(slices.DeleteFunc(e.ListArmNames(), func(name string) bool {
		return !slices.ContainsFunc(specs, func(s trialSpec) bool { return s.arm.Name == name }) &&
			!slices.ContainsFunc(saved, func(t record.Trial) bool { return t.Arm == name })
	}))
	finished := slices.DeleteFunc(slices.Clone(saved), func(t record.Trial) bool { return !t.HasCompleteGroup(saved) })
	for repeat := 1; repeat <= e.Repeats; repeat++ {
		subject := newTrialSpec(e, subjectName, repeat)
		paired := concurrency > 1 && runsInRepeat(subject.arm, repeat)
		pending := slices.DeleteFunc(slices.Clone(specs), func(s trialSpec) bool {
			return s.repeat != repeat || slices.ContainsFunc(finished, func(t record.Trial) bool {
				return s.matchesTrial(t) && (!paired || t.Group != nil && slices.Contains(t.Group.Arms, subjectName))
			})
		})
		others := slices.DeleteFunc(slices.Clone(pending), func(s trialSpec) bool { return s.arm.Name == subjectName })
		if !paired || len(others) == 0 {
			groups = slices.AppendSeq(groups, slices.Chunk(trialGroup(pending), concurrency))
			continue
		}
		// Undo listTrials' reversal, so that an arm has the same index in each repeat and so rotates.
		if repeat%2 == 0 {
			slices.Reverse(others)
		}
		for chunk := range slices.Chunk(others, concurrency-1) {
			groups = append(groups, append(trialGroup{subject}, chunk...))
		}
	}
	return groups
}

// chooseConcurrency returns the testbed count for a new run. If it is 1 and specs has several arms, they alternate and reason explains why.
func chooseConcurrency(e experiment.Experiment, specs []trialSpec, availableMemory config.Bytes) (concurrency int, reason string) {
	switch {
	case !slices.ContainsFunc(specs, func(s trialSpec) bool { return s.arm.Name != specs[0].arm.Name }):
		return 1, ""
	case e.Engine != record.BackendTestbed:
		return 1, "a deployment runs one arm at a time"
	case e.Testbed.StorageNodeCount > 0:
		return 1, "Swift's CPU cannot be divided between testbeds"
	case e.Testbed.PoolVMsPerHost > 0 || slices.ContainsFunc(e.Arms, func(a experiment.Arm) bool { return a.Fairshare.Policy != "" }):
		return 1, "a pool and fair shares depend on delays that do not scale with vcpu_share"
	}
	concurrency, lowestCost := 1, 0
	for count := 2; count <= testbed.MaxConcurrency; count++ {
		var validationErrors config.ValidationErrors
		if e.Testbed.DivideRates(count).Validate(&validationErrors); len(validationErrors) > 0 {
			reason = "testbed.vcpu_share or testbed.disk is too low to divide"
			break
		}
		if required := config.Bytes(count) * testbed.EstimateMemory(e.Testbed); required > availableMemory {
			reason = "available memory is insufficient for two testbeds"
			break
		}
		// A group takes count times as long as a trial at full speed, even if it leaves a testbed idle.
		if cost := count * len(groupTrials(e, specs, nil, count)); concurrency == 1 || cost < lowestCost {
			concurrency, lowestCost = count, cost
		}
	}
	if concurrency > 1 {
		reason = ""
	}
	return concurrency, reason
}
