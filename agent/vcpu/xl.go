package vcpu

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"heddle/internal/config"
)

// xl controls Xen from dom0. It passes only domain IDs to the command, because a name such as "7" would be parsed as an ID.
type xl struct {
	runCommand func(ctx context.Context, args ...string) (string, error)
	domains    map[string]string
	// rowPattern matches a line of "xl list": name, ID, memory, online vCPUs, state and CPU seconds.
	rowPattern *regexp.Regexp

	mu sync.Mutex
	// lastListing is the last result of listDomains. Xen assigns a restarted guest a new ID, so a stale ID never refers to another guest.
	lastListing map[string]xenDomain
}

type xenDomain struct {
	id string
	State
}

func newXL(host config.Host, runCommand func(context.Context, ...string) (string, error)) *xl {
	x := &xl{runCommand: runCommand, domains: map[string]string{}, rowPattern: regexp.MustCompile(`(?m)^(.*\S) +(\d+) +\d+ +(\d+) +([-a-z]{6}) +(\d+\.\d+)$`)}
	for _, vm := range host.VMs {
		x.domains[vm.Name] = vm.Domain
	}
	return x
}

func runXL(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, "xl", args...)
	command.Stderr, command.WaitDelay = &stderr, time.Second
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("xl %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(output), nil
}

func (x *xl) listDomains(ctx context.Context) (map[string]xenDomain, error) {
	text, err := x.runCommand(ctx, "list")
	if err != nil {
		return nil, err
	}
	listed := map[string]xenDomain{}
	for _, row := range x.rowPattern.FindAllStringSubmatch(text, -1) {
		name, id, flags := row[1], row[2], row[4]
		state := State{At: time.Now()}
		state.Running, _ = strconv.Atoi(row[3]) // rowPattern matches only digits here.
		state.Busy, _ = time.ParseDuration(row[5] + "s")
		switch {
		case id == "0":
			state = State{Err: fmt.Errorf("domain %q is dom0, which cannot be resized", name)}
		case strings.ContainsAny(flags, "scd"):
			state = State{Err: fmt.Errorf("%w: the domain state in xl list is %s", ErrStopped, flags)}
		case strings.Contains(flags, "p"):
			state.Err = errPaused
		}
		listed[name] = xenDomain{id, state}
	}
	if len(listed) == 0 {
		return nil, fmt.Errorf("xl list returned no domains, expected at least dom0: %.200q", text)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.lastListing = listed
	return listed, nil
}

func (x *xl) findDomain(listed map[string]xenDomain, vm string) xenDomain {
	domain, found := listed[x.domains[vm]]
	if !found {
		domain.Err = fmt.Errorf("%w: domain %q not found in xl list", ErrStopped, x.domains[vm])
	}
	return domain
}

// ReadStates runs "xl list" once for all vms.
func (x *xl) ReadStates(ctx context.Context, vms ...string) map[string]State {
	listed, err := x.listDomains(ctx)
	return collectStates(vms, func(vm string) State {
		if err != nil {
			return State{Err: err}
		}
		return x.findDomain(listed, vm).State
	})
}

// SetVCPUs returns before the guest applies the change.
func (x *xl) SetVCPUs(ctx context.Context, vm string, count int) error {
	x.mu.Lock()
	domain := x.findDomain(x.lastListing, vm)
	x.mu.Unlock()
	if domain.Err != nil {
		return domain.Err
	}
	_, err := x.runCommand(ctx, "vcpu-set", domain.id, strconv.Itoa(count))
	return err
}
