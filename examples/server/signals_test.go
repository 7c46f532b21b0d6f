//go:build unix

package main

import (
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/servertest"
)

func folders(t require.TestingT, dir string) []string {
	found, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	return found
}

// fullPipe returns the writing end of a pipe that has no room and no reader at work.
func fullPipe(t *testing.T) *os.File {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { reader.Close(); writer.Close() })
	require.NoError(t, writer.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
	_, err = io.WriteString(writer, strings.Repeat("x", 4<<20))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	return writer
}

func TestItServesAndStopsWhileItsOutputIsBlocked(t *testing.T) {
	t.Parallel()
	dir, report := t.TempDir(), filepath.Join(t.TempDir(), "report.jsonl")
	cmd := exec.Command(binary.Path, "-listen", "127.0.0.1:0", "-dir", dir, "-fault", "full", "-interval", "10ms", "-report", report)
	pipe := fullPipe(t)
	cmd.Env, cmd.Stdout, cmd.Stderr = binary.Env, pipe, pipe
	server := servertest.Start(t, cmd)
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		text, _ := os.ReadFile(report)
		assert.Greater(t, strings.Count(string(text), "\n"), 10)
	}, servertest.Timeout, servertest.Tick)

	assert.Zero(t, server.Stop(t, syscall.SIGTERM))
	assert.Empty(t, folders(t, dir))
}

func TestTwoSignalsAtOnceStopItCleanly(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// The hung job keeps the server alive for the second signal.
	server := binary.Start(t, "-dir", dir, "-workload", "none", "-fault", "hung")
	server.Post(t, 1)
	server.Signal(t, syscall.SIGTERM)
	require.Eventually(t, func() bool { return !listening(server.Addr) }, servertest.Timeout, time.Millisecond)
	assert.Zero(t, server.Stop(t, syscall.SIGTERM))
	assert.Empty(t, folders(t, dir))
}

func listening(address string) bool {
	connection, err := net.Dial("tcp", address)
	if err == nil {
		connection.Close()
	}
	return err == nil
}

func TestTheNextStartRemovesAKilledServersFilesAndNoLiveOnes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	binary.Start(t, "-dir", dir)
	live := folders(t, dir)
	killed := binary.Start(t, "-dir", dir)
	killed.Stop(t, os.Kill)
	require.Len(t, folders(t, dir), 2)

	stop(t, binary.Start(t, "-dir", dir), os.Interrupt)
	assert.Equal(t, live, folders(t, dir))
	assert.FileExists(t, filepath.Join(live[0], "0.chunks"))
}
