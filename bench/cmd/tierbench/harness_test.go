package main

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/servertest"
)

// asCommand makes the test binary tierbench itself, for real signals and exit codes.
const asCommand = "TIERBENCH_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

var allFiles = []string{
	"failures.csv", "hit_rates.csv", "logs.txt", "report.html", "server_summary.json", "stats.csv", "stats.jsonl", "stats_history.csv", "status.json", "traces.txt",
}

// process is tierbench, with a working folder and a temporary folder of its own.
type process struct {
	*servertest.Process
	cmd       *exec.Cmd
	dir, temp string
}

func prepare(t *testing.T, args ...string) *process {
	self, err := os.Executable()
	require.NoError(t, err)
	p := &process{cmd: exec.Command(self, args...), dir: t.TempDir(), temp: t.TempDir()}
	p.cmd.Dir = p.dir
	p.cmd.Env = append(os.Environ(), asCommand+"=1", "TMPDIR="+p.temp, "TMP="+p.temp, "TERM=xterm", "GORACE=atexit_sleep_ms=0")
	return p
}

func (p *process) start(t *testing.T) *process {
	p.Process = servertest.Start(t, p.cmd)
	return p
}

func start(t *testing.T, args ...string) *process { return prepare(t, args...).start(t) }

// tierbench runs the command, which must exit with code.
func tierbench(t *testing.T, code int, args ...string) *process {
	t.Helper()
	return start(t, args...).exits(t, code)
}

func (p *process) exits(t *testing.T, code int) *process {
	t.Helper()
	require.Equal(t, code, p.Wait(t))
	return p
}

// after returns the rest of the output's line that has the text.
func (p *process) after(t *testing.T, text string) string {
	t.Helper()
	_, rest, found := strings.Cut(p.Output(), text)
	require.True(t, found, p.Output())
	line, _, _ := strings.Cut(rest, "\n")
	return line
}

func (p *process) results(t *testing.T) runFolder { return runFolder(p.after(t, "Results: ")) }

// runFolder reads a run as another program would, with none of our types.
type runFolder string

type object = map[string]any

func (f runFolder) text(t *testing.T, name string) string {
	file, err := os.ReadFile(filepath.Join(string(f), name))
	require.NoError(t, err)
	return string(file)
}

func (f runFolder) json(t *testing.T, name string) (value object) {
	require.NoError(t, json.Unmarshal([]byte(f.text(t, name)), &value))
	return value
}

func (f runFolder) row(t *testing.T, metric string) (row, measurements object) {
	for line := range strings.Lines(f.text(t, "stats.jsonl")) {
		row = nil
		require.NoError(t, json.Unmarshal([]byte(line), &row))
		if row["metric"] == metric {
			return row, row["measurements"].(object)
		}
	}
	require.FailNow(t, "no row "+metric)
	return nil, nil
}

func (f runFolder) sheet(t *testing.T, name string) (rows []map[string]string) {
	reader := csv.NewReader(strings.NewReader(f.text(t, name)))
	if name == "traces.txt" {
		reader.Comma = '\t'
	}
	cells, err := reader.ReadAll()
	require.NoError(t, err)
	for _, line := range cells[1:] {
		row := map[string]string{}
		for i, column := range cells[0] {
			row[column] = line[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func filesUnder(t *testing.T, dir string) (paths []string) {
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "small.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// smallTrace asks for 12 chunks in 4 requests. An ample empty cache finds 5:
// none, the first two, none, and all three.
func smallTrace(t *testing.T, firstKey int) string {
	var text strings.Builder
	for _, k := range [][3]int{{0, 1, 2}, {0, 1, 3}, {4, 5, 6}, {0, 1, 2}} {
		fmt.Fprintf(&text, "{\"hash_ids\": [%d, %d, %d]}\n", firstKey+k[0], firstKey+k[1], firstKey+k[2])
	}
	return write(t, text.String())
}

// classTrace has two requests of 300 tokens for one class, of which the second
// finds 256, and one of 200 for another.
func classTrace(t *testing.T, class string) string {
	name, err := json.Marshal(class)
	require.NoError(t, err)
	line := fmt.Sprintf(`{"class": %s, "block_size": 256, "input_length": 300, "hash_ids": [1, %%d]}`+"\n", name)
	return write(t, fmt.Sprintf(line, 2)+fmt.Sprintf(line, 3)+`{"class": "tenant-b", "block_size": 256, "input_length": 200, "hash_ids": [9]}`)
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// hangUp is a server that closes every connection without an answer.
func hangUp(t *testing.T) string {
	return serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
}
