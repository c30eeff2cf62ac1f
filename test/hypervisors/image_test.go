//go:build hypervisors

package hypervisors

import (
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// kernelOptions suppress kernel output on the console, and disable the boot checks that fail under slow emulation.
const kernelOptions = "quiet loglevel=1 panic=-1 no_timer_check cryptomgr.notests"

// packageTree is a directory of unpacked Debian packages.
type packageTree string

func fetchPackages(t *testing.T, release string, packages ...string) packageTree {
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	sum := sha256.Sum256([]byte(strings.Join(packages, " ")))
	dir := filepath.Join(cache, "heddle", "hypervisors", fmt.Sprintf("%s-%x", release, sum[:4]))
	runCommand(t, exec.Command("testdata/fetch.sh", append([]string{dir, release}, packages...)...))
	return packageTree(dir)
}

func fetchDebianPackages(t *testing.T) packageTree {
	return fetchPackages(t, "bookworm", "linux-image-amd64", "linux-image-cloud-amd64", "busybox-static", "udev", "qemu-guest-agent",
		"xen-hypervisor-4.17-amd64", "xen-utils-4.17", "xenstore-utils", "libvirt-daemon")
}

func runCommand(t *testing.T, command *exec.Cmd) {
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s: %s", command, output)
}

// findFile returns the first file that matches one of patterns.
func (r packageTree) findFile(t *testing.T, patterns ...string) string {
	for _, pattern := range patterns {
		if matches, _ := fs.Glob(os.DirFS(string(r)), pattern); len(matches) > 0 {
			return filepath.Join(string(r), matches[0])
		}
	}
	require.FailNow(t, "file not found", "patterns %v, directory %s", patterns, r)
	return ""
}

// Only genericKernel supports dom0 and QEMU's default NIC. cloudKernel boots faster.
const (
	genericKernel = "*[0-9]-amd64"
	cloudKernel   = "*-cloud-amd64"
)

// guestImage is a guest's kernel and the files of its initramfs.
type guestImage struct {
	t               *testing.T
	packages        packageTree
	flavour, kernel string
	dir             string
}

func newGuestImage(t *testing.T, flavour string, modules ...string) guestImage {
	packages := fetchDebianPackages(t)
	i := guestImage{t, packages, flavour, packages.findFile(t, "boot/vmlinuz-"+flavour), t.TempDir()}
	i.copyFile("testdata/init.sh", "init")
	i.copyFile(packages.findFile(t, "bin/busybox"), "bin/busybox")
	i.copyFile(packages.findFile(t, "lib/x86_64-linux-gnu/ld-linux-x86-64.so.2"), "lib64/ld-linux-x86-64.so.2")
	for index, module := range modules {
		drivers := "lib/modules/" + flavour + "/kernel/drivers/"
		i.copyFile(packages.findFile(t, drivers+module+".ko"), fmt.Sprintf("modules/%d.ko", index))
	}
	return i
}

func (i guestImage) writeFile(name string, content []byte) {
	path := filepath.Join(i.dir, name)
	require.NoError(i.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(i.t, os.WriteFile(path, content, 0o755))
}

func (i guestImage) copyFile(source, name string) {
	content, err := os.ReadFile(source)
	require.NoError(i.t, err)
	i.writeFile(name, content)
}

// addELFFile copies the executable or library source to name and, recursively, its shared library dependencies.
func (i guestImage) addELFFile(source, name string) {
	if _, err := os.Stat(filepath.Join(i.dir, name)); err == nil {
		return
	}
	i.copyFile(source, name)
	program, err := elf.Open(source)
	require.NoError(i.t, err)
	defer program.Close()
	libraries, err := program.ImportedLibraries()
	require.NoError(i.t, err)
	for _, library := range libraries {
		i.addLibrary(library)
	}
}

func (i guestImage) addLibrary(name string) {
	name = "lib/x86_64-linux-gnu/" + name
	i.addELFFile(i.packages.findFile(i.t, name, "usr/"+name), name)
}

// addUdev adds systemd-udevd and Heddle's CPU online rule.
func (i guestImage) addUdev() guestImage {
	const rule = "80-heddle-cpu-online.rules"
	i.addELFFile(i.packages.findFile(i.t, "bin/udevadm"), "bin/systemd-udevd")
	i.copyFile("../../configs/udev/"+rule, "etc/udev/rules.d/"+rule)
	return i
}

func (i guestImage) buildInitramfs() string {
	archive := filepath.Join(i.t.TempDir(), "initrd")
	command := exec.Command("sh", "-c", `find . | cpio --quiet -o -H newc -R 0:0 >"$0"`, archive)
	command.Dir = i.dir
	runCommand(i.t, command)
	return archive
}
