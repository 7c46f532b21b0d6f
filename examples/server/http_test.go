package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/examples/kvcache"
	"github.com/tierstat/tierstat/internal/testkit/servertest"
)

// send makes a request with headers given as name, value, name, value.
func send(t *testing.T, method, url, body string, headers ...string) (status int, answer string) {
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	require.NoError(t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func TestPostedRequests(t *testing.T) {
	t.Parallel()
	server := binary.Start(t, "-workload", "none", "-concurrency", "1", "-primary-chunks", "2")
	url := server.URL + "/requests"

	t.Run("find every series at zero before the first", func(t *testing.T) {
		page := server.Get(t, "/metrics")
		assert.Zero(t, sample(t, page, "chunk_queries_total")+sample(t, page, "cascade_job_failures_total"))
	})
	t.Run("are refused with the cause, and count nothing", func(t *testing.T) {
		for body, cause := range map[string]string{"": "want a JSON object", "{}": "hash_ids is missing", `{"hash_ids": [1.5]}`: "hash_ids[0]"} {
			status, answer := send(t, http.MethodPost, url, body)
			assert.Equal(t, http.StatusBadRequest, status)
			assert.Contains(t, answer, cause)
		}
		status, _ := send(t, http.MethodPost, url, `{"hash_ids": [`+strings.Repeat("1,", 500_000)+"1]}")
		assert.Equal(t, http.StatusRequestEntityTooLarge, status)
		status, _ = send(t, http.MethodGet, url, "")
		assert.Equal(t, http.StatusMethodNotAllowed, status)
		status, _ = send(t, http.MethodPost, url, `{"hash_ids": [1]}`, "Sec-Fetch-Site", "cross-site")
		assert.Equal(t, http.StatusForbidden, status)
		assert.Zero(t, server.Stats(t).Requested())
	})
	t.Run("past the limit are refused before the body is sent", func(t *testing.T) {
		connection, err := net.Dial("tcp", server.Addr)
		require.NoError(t, err)
		defer connection.Close()
		fmt.Fprintf(connection, "POST /requests HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n\r\n", server.Addr, 16<<20+1)
		status, err := bufio.NewReader(connection).ReadString('\n')
		require.NoError(t, err)
		assert.Contains(t, status, " 413 ")
	})
	t.Run("say where their chunks came from", func(t *testing.T) {
		_, answer := send(t, http.MethodPost, url, "\ufeff{\r\n\"hash_ids\": [1, 2, 18446744073709551615]\r\n}\r\n")
		assert.JSONEq(t, `{"chunks": 3, "primary_hits": 0, "disk_hits": 0, "computed": 3, "tokens": 1536, "primary_tokens": 0, "disk_tokens": 0}`, answer)
		assert.JSONEq(t, `{"chunks": 3, "primary_hits": 1, "disk_hits": 1, "computed": 1, "tokens": 1536, "primary_tokens": 512, "disk_tokens": 512}`, string(server.Post(t, 1, 2, 3)))
	})
	t.Run("carry their tokens and class", func(t *testing.T) {
		send(t, http.MethodPost, url, `{"hash_ids": [1, 9], "input_length": 300, "block_size": 256, "class": "R\u0026D"}`)
		send(t, http.MethodPost, url, `{"hash_ids": [70], "input_length": 5, "class": 42}`)
		page := server.Get(t, "/metrics")
		assert.InDelta(t, 300, sample(t, page, `tierstat_prompt_tokens_total\{class="R&D"`), 0)
		assert.InDelta(t, 256, sample(t, page, `tierstat_cached_tokens_total\{class="R&D"`), 0)
		assert.InDelta(t, 5, sample(t, page, `tierstat_prompt_tokens_total\{class="42"`), 0)
	})
	t.Run("are told if their length was set aside", func(t *testing.T) {
		for length, warning := range map[string]string{"100000": "do not fit a prompt of 100000 tokens", "-4": "must be a whole number"} {
			status, answer := send(t, http.MethodPost, url, `{"hash_ids": [80, 81], "input_length": `+length+"}")
			assert.Equal(t, http.StatusOK, status)
			assert.Regexp(t, `"tokens":1024,.*"warnings":\["[^"]*`+warning, answer)
		}
	})
	t.Run("find nothing after a clear", func(t *testing.T) {
		status, _ := send(t, http.MethodPost, server.URL+"/clear", "")
		assert.Equal(t, http.StatusNoContent, status)
		server.Post(t, 1, 2, 3)
		assert.InDelta(t, 3, sample(t, server.Get(t, "/metrics"), `tierstat_computed_chunks_total\{cause="cleared"`), 0)
	})
}

func TestPostedRequestsWaitForATurn(t *testing.T) {
	t.Parallel()
	server := binary.Start(t, "-workload", "none", "-concurrency", "1", "-backpressure=false", "-fault", "slow", "-fault-delay", "100ms")
	var clients sync.WaitGroup
	defer clients.Wait()
	for key := range uint64(4) {
		clients.Go(func() { server.Post(t, key) })
	}
	peak := 0
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		cascades := server.Stats(t).Tier(kvcache.DiskTier).Cascades
		peak = max(peak, cascades.Active)
		assert.EqualValues(t, 4*1024, cascades.Bytes)
	}, servertest.Timeout, servertest.Tick)
	assert.LessOrEqual(t, peak, 1)
}

func TestNativeHistogramsAreServedOnlyOnRequest(t *testing.T) {
	t.Parallel()
	for _, native := range []bool{false, true} {
		server := binary.Start(t, "-workload", "none", fmt.Sprint("-native-histograms=", native))
		server.Post(t, 1)
		format := expfmt.NewFormat(expfmt.TypeProtoDelim)
		_, page := send(t, http.MethodGet, server.URL+"/metrics", "", "Accept", string(format))
		var family dto.MetricFamily
		for decoder := expfmt.NewDecoder(strings.NewReader(page), format); !strings.HasSuffix(family.GetName(), "lookup_sync_delay_seconds"); {
			require.NoError(t, decoder.Decode(&family))
		}
		assert.Equal(t, native, family.GetMetric()[0].GetHistogram().Schema != nil)
	}
}
