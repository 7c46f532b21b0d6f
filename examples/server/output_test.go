package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABlockedOutputAccountsForEveryMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const sent = 5000
		reader, writer := io.Pipe()
		out := newOutput(writer)
		fmt.Fprintln(out, "line")
		synctest.Wait()
		for range sent - 1 {
			fmt.Fprintln(out, "line")
		}
		go func() {
			out.flush()
			close(out.queue)
			writer.Close()
		}()
		text, err := io.ReadAll(reader)
		require.NoError(t, err)
		assert.Contains(t, string(text), fmt.Sprintf("(%d messages were dropped", sent-strings.Count(string(text), "line\n")))
	})
}

func TestAFloodOfFailuresIsAFewLinesThatCountThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var text strings.Builder
		failures := newFailureLog(log.New(&text, "", 0))
		for range 1000 {
			failures.add("cascade", io.ErrShortWrite)
		}
		failures.add("promotion", io.EOF)
		time.Sleep(failurePause)
		failures.add("cascade", io.ErrShortWrite)
		assert.Equal(t, "a cascade failed: short write\n"+
			"a promotion failed: EOF\n"+
			"a cascade failed: short write (and 999 more since the last such line)\n", text.String())
	})
}

func TestFailedJobsAreInTheLog(t *testing.T) {
	t.Parallel()
	full := binary.Start(t, "-fault", "full")
	full.Await(t, "a cascade failed: .*no space left")

	dir := t.TempDir()
	server := binary.Start(t, "-workload", "none", "-concurrency", "1", "-primary-chunks", "1", "-dir", dir)
	server.Post(t, 1)
	server.Post(t, 2)
	wipe(t, dir)
	server.Post(t, 1)
	server.Await(t, "a promotion failed: .*EOF")
}

// wipe empties the chunk files of the servers that use dir.
func wipe(t require.TestingT, dir string) {
	files, err := filepath.Glob(filepath.Join(dir, "*", "*.chunks"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		require.NoError(t, os.Truncate(file, 0))
	}
}
