package vcpu

import (
	"context"
	"fmt"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"

	"heddle/internal/config"
)

const (
	// guestTimeout bounds the delay that one unresponsive guest adds to ReadStates.
	guestTimeout = time.Second
	liveFlags    = uint32(libvirt.DomainVCPULive)
	guestFlags   = liveFlags | uint32(libvirt.DomainVCPUGuest)
)

// libvirtDomains uses one connection per VM, since the daemon serves only five concurrent calls per connection.
type libvirtDomains map[string]*libvirtDomain

type libvirtDomain struct {
	config.Libvirt
	name string
	// semaphore is held until a call returns, even after the caller's timeout, so that calls never accumulate in the daemon.
	semaphore chan struct{}
	daemon    *libvirt.Libvirt
	// handle is reset after any error, since name may then refer to a different domain.
	handle *libvirt.Domain
}

func newLibvirt(host config.Host) libvirtDomains {
	domains := libvirtDomains{}
	for _, vm := range host.VMs {
		domains[vm.Name] = &libvirtDomain{Libvirt: host.Libvirt, name: vm.Domain, semaphore: make(chan struct{}, 1)}
	}
	return domains
}

func (l libvirtDomains) ReadStates(ctx context.Context, vms ...string) map[string]State {
	ctx, cancel := context.WithTimeout(ctx, guestTimeout)
	defer cancel()
	results := map[string]chan State{}
	for _, vm := range vms {
		result := make(chan State, 1)
		results[vm] = result
		go func() { result <- l[vm].callSerialized(ctx, l[vm].readState) }()
	}
	return collectStates(vms, func(vm string) State { return <-results[vm] })
}

func (l libvirtDomains) SetVCPUs(ctx context.Context, vm string, count int) error {
	return l[vm].callSerialized(ctx, func() State { return State{Err: l[vm].setVCPUs(count)} }).Err
}

func (d *libvirtDomain) callSerialized(ctx context.Context, operation func() State) State {
	result := make(chan State, 1)
	select {
	case <-ctx.Done():
	case d.semaphore <- struct{}{}:
		go func() {
			defer func() { <-d.semaphore }()
			state := State{Err: d.ensureConnected()}
			if state.Err == nil {
				state = operation()
			}
			if libvirt.IsNotFound(state.Err) {
				state.Err = fmt.Errorf("%w: libvirt domain %q not found", ErrStopped, d.name)
			}
			if state.Err != nil {
				d.handle = nil
			}
			result <- state
		}()
	}
	select {
	case <-ctx.Done():
		return State{Err: fmt.Errorf("domain %q: no response from libvirt or the guest agent: %w", d.name, ctx.Err())}
	case state := <-result:
		return state
	}
}

func (d *libvirtDomain) ensureConnected() error {
	if d.daemon == nil || !d.daemon.IsConnected() {
		d.daemon = libvirt.NewWithDialer(dialers.NewLocal(dialers.WithSocket(d.Socket)))
		if err := d.daemon.ConnectToURI(libvirt.ConnectURI(d.URI)); err != nil {
			return fmt.Errorf("connecting to %s: %w", d.URI, err)
		}
	}
	if d.handle == nil {
		handle, err := d.daemon.DomainLookupByName(d.name)
		if err != nil {
			return err
		}
		d.handle = &handle
	}
	return nil
}

// readState queries the guest agent for either Route, because libvirt's count includes plugged vCPUs that are offline.
func (d *libvirtDomain) readState() State {
	status, _, _, plugged, busy, err := d.daemon.DomainGetInfo(*d.handle)
	if err != nil {
		return State{Err: err}
	}
	state := State{Busy: time.Duration(busy), At: time.Now()}
	if d.Route == config.RoutePlug {
		state.Plugged = int(plugged)
	}
	switch libvirt.DomainState(status) {
	case libvirt.DomainShutoff, libvirt.DomainCrashed:
		return State{Err: ErrStopped}
	case libvirt.DomainPaused, libvirt.DomainPmsuspended:
		state.Err = errPaused
		return state
	}
	online, err := d.daemon.DomainGetVcpusFlags(*d.handle, guestFlags)
	if err != nil {
		// The domain may have stopped between the two calls.
		if active, activeErr := d.daemon.DomainIsActive(*d.handle); libvirt.IsNotFound(activeErr) || activeErr == nil && active == 0 {
			return State{Err: ErrStopped}
		}
		state.Err = fmt.Errorf("%w: the guest must run qemu-guest-agent", err)
		return state
	}
	// Cap the guest-reported count at plugged, so that a guest cannot reserve other VMs' cores.
	state.Running = min(int(online), int(plugged))
	return state
}

func (d *libvirtDomain) setVCPUs(count int) error {
	plugged, err := d.daemon.DomainGetVcpusFlags(*d.handle, liveFlags)
	if err != nil {
		return err
	}
	// If plugged already equals count, the vCPUs only need to be set online in the guest.
	flags := guestFlags
	if d.Route == config.RoutePlug && int(plugged) != count {
		flags = liveFlags
	}
	return d.daemon.DomainSetVcpusFlags(*d.handle, uint32(count), flags)
}
