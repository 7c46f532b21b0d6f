//go:build unix

package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/servertest"
)

func TestCtrlCPublishesHoweverOftenItIsPressed(t *testing.T) {
	t.Parallel()
	for _, again := range []bool{false, true} {
		// The target answers ten requests, and then hangs.
		var posts atomic.Int64
		target := serve(t, func(_ http.ResponseWriter, r *http.Request) {
			if _, _ = io.Copy(io.Discard, r.Body); r.Method == http.MethodPost && posts.Add(1) > 10 {
				<-r.Context().Done()
			}
		})
		p := start(t, "-target", target, "-users", "2", "-duration", "1h", "-timeout", "1h")
		require.Eventually(t, func() bool { return posts.Load() == 12 }, servertest.Timeout, servertest.Tick)
		require.NoError(t, p.cmd.Process.Signal(os.Interrupt))
		p.Await(t, "interrupted")
		if again {
			require.Eventually(t, func() bool { return p.cmd.Process.Signal(os.Interrupt) != nil }, servertest.Timeout, servertest.Tick)
		}

		run := p.exits(t, 130).results(t)
		assert.Equal(t, allFiles, filesUnder(t, string(run)))
		assert.Subset(t, run.json(t, "status.json"), object{"state": "interrupted", "exit_code": 130.0, "stats_generated": true})
		_, request := run.row(t, "request")
		assert.Equal(t, []any{12.0, 2.0}, []any{request["requests"], request["failures"]})
	}
}

func TestAClosedPipeDoesNotEndTheRun(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer writer.Close()
	require.NoError(t, reader.Close())
	p := prepare(t, "-trace", smallTrace(t, 0))
	p.cmd.Stdout, p.cmd.Stderr = writer, writer
	p.start(t)
	assert.Len(t, filesUnder(t, p.exits(t, 0).dir), len(allFiles))
}

func TestATerminalGetsABarAndTheLogGetsLines(t *testing.T) {
	t.Parallel()
	screen, terminal, err := pty.Open()
	require.NoError(t, err)
	defer screen.Close()
	defer terminal.Close()
	p := prepare(t, "-rate", "10", "-duration", "1h")
	p.cmd.Stderr = terminal
	p.start(t)
	bar := make(chan bool, 1)
	go func() {
		bar <- regexp.MustCompile(`\r +0% \| +\| +[1-9]\d*s, `).MatchReader(bufio.NewReader(screen))
		_, _ = io.Copy(io.Discard, screen)
	}()
	select {
	case shown := <-bar:
		require.True(t, shown)
	case <-time.After(servertest.Timeout):
		require.FailNow(t, "no bar")
	}
	require.NoError(t, p.cmd.Process.Signal(os.Interrupt))

	log := p.exits(t, 130).results(t).text(t, "logs.txt")
	assert.Regexp(t, `0% \d+s, \d+ requests`, log)
	assert.NotContains(t, log, "\r")
}

func TestTwoSignalsAtOnceCountAsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signals := make(chan os.Signal)
		i := interruptsFrom(signals)
		ended := func() []bool {
			synctest.Wait()
			return []bool{i.stop.Err() != nil, i.hurry.Err() != nil, i.abandon.Err() != nil}
		}
		signals <- syscall.SIGTERM
		time.Sleep(10 * time.Millisecond)
		signals <- syscall.SIGTERM
		assert.Equal(t, []bool{true, false, false}, ended())
		for _, want := range [][]bool{{true, true, false}, {true, true, true}} {
			time.Sleep(300 * time.Millisecond)
			signals <- os.Interrupt
			assert.Equal(t, want, ended())
		}
	})
}

// awaitCacheFiles waits until the in-process cache has written several requests to its disk.
func (p *process) awaitCacheFiles(t *testing.T) {
	require.Eventually(t, func() bool {
		var written int64
		for _, path := range filesUnder(t, p.temp) {
			if file, err := os.Stat(filepath.Join(p.temp, path)); err == nil {
				written += file.Size()
			}
		}
		return written > 100<<10
	}, servertest.Timeout, servertest.Tick)
}

func TestASignalEndsARunWhoseOutputIsBlocked(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	defer writer.Close()
	require.NoError(t, writer.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
	_, err = writer.Write(make([]byte, 4<<20))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded, "the pipe is full")

	p := prepare(t, "-rate", "100", "-duration", "1h")
	p.cmd.Stdout, p.cmd.Stderr = writer, writer
	p.start(t).awaitCacheFiles(t)
	require.NoError(t, p.cmd.Process.Signal(syscall.SIGTERM))
	require.Equal(t, 130, p.Stop(t, syscall.SIGTERM))
	assert.Len(t, filesUnder(t, p.dir), len(allFiles))
	assert.Empty(t, filesUnder(t, p.temp))
}

func TestTheNextRunRemovesTheCacheOfAKilledOne(t *testing.T) {
	t.Parallel()
	killed := start(t, "-rate", "100", "-duration", "1h")
	killed.awaitCacheFiles(t)
	killed.Stop(t, os.Kill)
	require.NotEmpty(t, filesUnder(t, killed.temp))

	next := prepare(t, "-trace", smallTrace(t, 0))
	next.cmd.Env = killed.cmd.Env
	next.start(t).exits(t, 0)
	assert.Empty(t, filesUnder(t, killed.temp))
}
