package servertest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/metrics"
)

// Binary is a built example server.
type Binary struct {
	Path string
	// Env is added to the test's environment, from which OTEL_* is removed.
	Env []string
}

// Build compiles the example server. That takes seconds, so build once and
// share the result among subtests.
func Build(tb testing.TB) Binary {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), "server.exe") // Windows needs the suffix.
	build := exec.CommandContext(tb.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "github.com/tierstat/tierstat/examples/server")
	output, err := build.CombinedOutput()
	require.NoError(tb, err, "%s", output)
	return Binary{Path: path}
}

// With returns b with more NAME=value variables.
func (b Binary) With(env ...string) Binary {
	return Binary{Path: b.Path, Env: slices.Concat(b.Env, env)}
}

// Run starts the server and does not wait for it to listen. It gets a free
// port and a folder of the test's, unless flags has -listen or -dir.
func (b Binary) Run(tb testing.TB, flags ...string) *Process {
	tb.Helper()
	cmd := exec.Command(b.Path, append([]string{"-listen", "127.0.0.1:0", "-dir", tb.TempDir()}, flags...)...)
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "OTEL_") })
	cmd.Env = slices.Concat(inherited, b.Env)
	return Start(tb, cmd)
}

// Server is an example server that is listening.
type Server struct {
	*Process
	// Addr is host:port, and URL is the same after "http://".
	Addr, URL string
}

// Start is Run, then a wait until the server listens. To restart a server on
// the same port, pass "-listen" and its Addr.
func (b Binary) Start(tb testing.TB, flags ...string) *Server {
	tb.Helper()
	p := b.Run(tb, flags...)
	match := p.Await(tb, `listening on (http://(\S+)) `)
	return &Server{Process: p, URL: match[1], Addr: match[2]}
}

var client = &http.Client{Timeout: Timeout}

// Get returns the body at path, which must answer 200.
func (s *Server) Get(t require.TestingT, path string) []byte {
	response, err := client.Get(s.URL + path)
	require.NoError(t, err)
	return body(t, response)
}

// Stats returns the snapshot on /stats.
func (s *Server) Stats(t require.TestingT) (stats metrics.Snapshot) {
	require.NoError(t, json.Unmarshal(s.Get(t, "/stats"), &stats))
	return stats
}

// Post sends one request, which must succeed, and returns the answer.
func (s *Server) Post(t require.TestingT, keys ...uint64) []byte {
	request, err := json.Marshal(map[string][]uint64{"hash_ids": append([]uint64{}, keys...)})
	require.NoError(t, err)
	response, err := client.Post(s.URL+"/requests", "application/json", bytes.NewReader(request))
	require.NoError(t, err)
	return body(t, response)
}

func body(t require.TestingT, response *http.Response) []byte {
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", text)
	return text
}
