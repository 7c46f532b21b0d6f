// Package servertest runs the example server and Prometheus as real processes
// for tests. They listen on free loopback ports, and end with the test.
package servertest

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Limits for require.Eventually with real processes, generous enough for a
// loaded machine.
const (
	Timeout = time.Minute
	Tick    = 20 * time.Millisecond
)

// Process is a running program and what it has printed.
type Process struct {
	cmd    *exec.Cmd
	output output
	exited chan struct{}
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

// Start starts cmd, and collects each of its two outputs that has no other
// destination. On Linux the process ends with the test binary, even if that
// panics or is killed.
func Start(tb testing.TB, cmd *exec.Cmd) *Process {
	tb.Helper()
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = cmp.Or[io.Writer](cmd.Stdout, &p.output), cmp.Or[io.Writer](cmd.Stderr, &p.output)
	dieWithParent(cmd)
	started := make(chan error)
	go func() {
		defer close(p.exited)
		runtime.LockOSThread() // Linux takes this thread for the parent.
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait() // Wait reports the exit code
		}
	}()
	require.NoError(tb, <-started)
	tb.Cleanup(func() {
		_ = cmd.Process.Kill() // It may have ended already.
		<-p.exited
		if tb.Failed() {
			tb.Logf("%v printed:\n%s", cmd.Args, p.Output())
		}
	})
	return p
}

// Output returns standard output and standard error so far, interleaved.
func (p *Process) Output() string {
	p.output.mu.Lock()
	defer p.output.mu.Unlock()
	return p.output.text.String()
}

// Await waits for output that matches a regular expression, and returns the
// match and its groups. It fails the test if the process ends first.
func (p *Process) Await(tb testing.TB, pattern string) []string {
	tb.Helper()
	expression := regexp.MustCompile(pattern)
	require.Eventually(tb, func() bool {
		select {
		case <-p.exited:
			return true
		default:
			return expression.MatchString(p.Output())
		}
	}, Timeout, Tick, "no output matches %q", pattern)
	match := expression.FindStringSubmatch(p.Output())
	require.NotNil(tb, match, "the process ended, and no output matches %q", pattern)
	return match
}

// Wait returns the exit code once the process has ended by itself.
func (p *Process) Wait(tb testing.TB) int {
	tb.Helper()
	select {
	case <-p.exited:
	case <-time.After(Timeout):
		tb.Fatalf("the process still runs after %v", Timeout)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Signal sends a signal and does not wait.
func (p *Process) Signal(tb testing.TB, signal os.Signal) {
	tb.Helper()
	require.NoError(tb, p.cmd.Process.Signal(signal))
}

// Stop sends a signal and returns the exit code.
func (p *Process) Stop(tb testing.TB, signal os.Signal) int {
	tb.Helper()
	p.Signal(tb, signal)
	return p.Wait(tb)
}
