package target

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
	"github.com/tierstat/tierstat/examples/kvcache"
	"github.com/tierstat/tierstat/examples/workload"
	"github.com/tierstat/tierstat/metrics"
)

const maxBodyBytes = 16 << 20

// Server is the example server, or another that has POST /requests and GET /stats.
type Server struct {
	client          *http.Client
	requests, stats string
	// quote is whether an error may repeat the server's words, which may in
	// turn repeat the request's credentials.
	quote bool
}

// NewServer prepares for the given number of requests at once.
func NewServer(at *Endpoint, users int) *Server {
	return &Server{at.Client(users + 1), at.Public.JoinPath("requests").String(), at.Public.JoinPath("stats").String(), !at.hasSecrets()}
}

// Serve makes one request.
func (s *Server) Serve(ctx context.Context, prompt workload.Request, trace load.TraceID) (load.Origin, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.requests, bytes.NewReader(encode(prompt)))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Traceparent", trace.Parent())
	body, err := s.do(request)
	if err != nil {
		return 0, err
	}
	var outcome kvcache.Outcome
	_ = json.Unmarshal(body, &outcome) // another server may not say where the chunks were
	return originOf(outcome), nil
}

// Stats returns the tracker's figures since the server started.
func (s *Server) Stats(ctx context.Context) (snapshot metrics.Snapshot, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.stats, nil)
	if err != nil {
		return snapshot, err
	}
	body, err := s.do(request)
	if err == nil {
		err = json.Unmarshal(body, &snapshot)
	}
	if err != nil {
		return snapshot, fmt.Errorf("GET %s: %w", s.stats, err)
	}
	return snapshot, nil
}

// Close drops the connections.
func (s *Server) Close() error {
	s.client.CloseIdleConnections()
	return nil
}

func (s *Server) do(request *http.Request) ([]byte, error) {
	response, err := s.client.Do(request)
	if err != nil {
		return nil, causeOf(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBodyBytes))
	switch {
	case err != nil:
		return nil, causeOf(err)
	case response.StatusCode/100 == 2:
		return body, nil
	}
	status := fmt.Sprintf("HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	if body = bytes.TrimSpace(body); s.quote && len(body) > 0 {
		return nil, fmt.Errorf("%s: %.120q", status, body)
	}
	return nil, errors.New(status)
}

// causeOf drops the addresses from an error: with its port number, each
// connection's failure would be a cause of its own.
func causeOf(err error) error {
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Err
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return err
}

// encode writes a request as a line of a trace.
func encode(prompt workload.Request) []byte {
	body, _ := json.Marshal(struct { // nothing in it can fail
		Keys        []uint64 `json:"hash_ids"`
		Tokens      int      `json:"input_length"`
		BlockTokens int      `json:"block_size"`
		Class       string   `json:"class,omitempty"`
	}{append([]uint64{}, prompt.Keys...), prompt.Tokens, prompt.BlockTokens, prompt.Class})
	return body
}
