//go:build hypervisors

package hypervisors

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// stepTimeout is long because emulation on a loaded machine is very slow.
const stepTimeout = 5 * time.Minute

// createLogFile creates a temporary file whose last 8000 bytes are logged if the test fails.
func createLogFile(t *testing.T, name string) *os.File {
	file, err := os.Create(filepath.Join(t.TempDir(), name))
	require.NoError(t, err)
	t.Cleanup(func() {
		if text, _ := os.ReadFile(file.Name()); t.Failed() {
			t.Logf("%s:\n%s", name, text[max(0, len(text)-8000):])
		}
		require.NoError(t, file.Close())
	})
	return file
}

// startProcess starts command and kills it at test cleanup, or through Pdeathsig if the test process is killed.
func startProcess(t *testing.T, command *exec.Cmd) {
	command.Stderr = createLogFile(t, filepath.Base(command.Path))
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, command.Start())
	t.Cleanup(func() {
		_ = command.Process.Kill() // The process may have exited already.
		_ = command.Wait()
	})
}

func findFreeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// console is the serial connection to a guest's init process.
type console struct {
	t     *testing.T
	input io.Writer
	lines chan string
}

// attachConsole blocks until the guest has booted.
func attachConsole(t *testing.T, input io.Writer, output io.Reader) console {
	c, lines := console{t, input, make(chan string, 1000)}, bufio.NewScanner(io.TeeReader(output, createLogFile(t, "console")))
	go func() {
		defer close(c.lines)
		for lines.Scan() {
			if strings.HasPrefix(lines.Text(), "@") {
				c.lines <- strings.TrimSpace(lines.Text())
			}
		}
	}()
	c.readResponse("booting")
	return c
}

func (c console) readResponse(command string) string {
	c.t.Helper()
	var output []string
	for timeout := time.After(stepTimeout); ; {
		select {
		case <-timeout:
			require.FailNow(c.t, "timed out waiting for the guest's response", command)
		case line, open := <-c.lines:
			require.True(c.t, open, "console closed before the response to %s", command)
			if status, ended := strings.CutPrefix(line, "@end "); ended {
				require.Equal(c.t, "0", status, "%s: %s", command, output)
				return strings.Join(output, "\n")
			}
			output = append(output, strings.TrimPrefix(line, "@out "))
		}
	}
}

// runCommand returns the output of command. Xen's console limits a line to about 100 bytes.
func (c console) runCommand(command string) string {
	c.t.Helper()
	_, err := fmt.Fprintln(c.input, command)
	require.NoError(c.t, err)
	return c.readResponse(command)
}

func (c console) readInt(command string) int {
	c.t.Helper()
	number, err := strconv.Atoi(c.runCommand(command))
	require.NoError(c.t, err)
	return number
}

// bootQEMU starts a VM whose only network access is a port forward from address to guestAgentAddress.
func bootQEMU(t *testing.T, address string, options ...string) console {
	command := exec.Command("qemu-system-x86_64", append([]string{
		"-accel", "tcg", "-cpu", "qemu64", "-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio",
		"-netdev", "user,id=net,restrict=on,hostfwd=tcp:" + address + "-" + guestAgentAddress, "-device", "e1000,netdev=net,romfile=",
	}, options...)...)
	input, err := command.StdinPipe()
	require.NoError(t, err)
	output, err := command.StdoutPipe()
	require.NoError(t, err)
	startProcess(t, command)
	return attachConsole(t, input, output)
}
