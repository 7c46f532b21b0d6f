package enginepage

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
)

// The series that are read.
const (
	vllmPrompt       = "vllm:prompt_tokens_total"
	vllmByTier       = "vllm:prompt_tokens_cached_by_source_total"
	vllmBySource     = "vllm:prompt_tokens_by_source_total"
	vllmQueries      = "vllm:prefix_cache_queries_total"
	vllmHits         = "vllm:prefix_cache_hits_total"
	vllmExternalHits = "vllm:external_prefix_cache_hits_total"
	vllmCacheInfo    = "vllm:cache_config_info"
	vllmOffloadInfo  = "vllm:kv_offload_config_info"

	sglangPrompt     = "sglang:prompt_tokens_total"
	sglangCached     = "sglang:cached_tokens_total"
	sglangGPUTokens  = "sglang:max_total_num_tokens"
	sglangPageTokens = "sglang:page_size"
	sglangPages      = "sglang:num_pages"
	sglangHostTokens = "sglang:hicache_host_total_tokens"

	processStart = "process_start_time_seconds"
)

var (
	vllmSeries = []string{vllmPrompt, vllmByTier, vllmBySource, vllmQueries, vllmHits, vllmExternalHits, vllmCacheInfo, vllmOffloadInfo}
	wanted     = append([]string{sglangPrompt, sglangCached, sglangGPUTokens, sglangPageTokens, sglangPages, sglangHostTokens, processStart}, vllmSeries...)
)

const (
	maxLineBytes = 1 << 20
	// maxKeptBytes is room for the wanted lines of maxRanks ranks.
	maxKeptBytes = 4 << 20
	// maxCount is the last whole number that a page's floats hold exactly.
	maxCount = 1 << 53
	maxSize  = math.MaxInt32
)

type sample struct {
	name   string
	labels map[string]string
	value  uint64
}

type samples []sample

// readSamples parses only the wanted lines. Most of a page is histograms, and a fault in those should cost nothing.
func readSamples(r io.Reader) (all samples, err error) {
	var kept bytes.Buffer
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
		if !isWanted(line) {
			continue
		}
		kept.Write(line)
		if kept.WriteByte('\n'); kept.Len() > maxKeptBytes {
			return nil, fmt.Errorf("its token counts take more than %d MiB", maxKeptBytes>>20)
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return nil, fmt.Errorf("it has a line of over %d MiB, so it is not a page of metrics", maxLineBytes>>20)
	} else if err != nil {
		return nil, err
	}
	decoder := expfmt.NewDecoder(&kept, expfmt.NewFormat(expfmt.TypeTextPlain))
	for {
		var family dto.MetricFamily
		var malformed expfmt.ParseError
		switch err := decoder.Decode(&family); {
		case errors.Is(err, io.EOF):
			return all, nil
		case errors.As(err, &malformed):
			return nil, fmt.Errorf("it is not in Prometheus's format: %.200s", malformed.Msg)
		case err != nil:
			return nil, err
		}
		for _, m := range family.GetMetric() {
			value := m.GetUntyped().GetValue()
			if !(value >= 0 && value <= maxCount) {
				return nil, fmt.Errorf("%s is %v, which is not a count", family.GetName(), value)
			}
			s := sample{name: family.GetName(), labels: map[string]string{}, value: uint64(value)}
			for _, label := range m.GetLabel() {
				s.labels[label.GetName()] = label.GetValue()
			}
			all = append(all, s)
		}
	}
}

func isWanted(line []byte) bool {
	return slices.ContainsFunc(wanted, func(name string) bool {
		return len(line) > len(name) && strings.IndexByte("{ \t", line[len(name)]) >= 0 && string(line[:len(name)]) == name
	})
}

func (all samples) filter(keep func(sample) bool) (kept samples) {
	for _, s := range all {
		if keep(s) {
			kept = append(kept, s)
		}
	}
	return kept
}

func (all samples) named(names ...string) samples {
	return all.filter(func(s sample) bool { return slices.Contains(names, s.name) })
}

func (all samples) has(names ...string) bool { return len(all.named(names...)) > 0 }

// from adds up vLLM's tokens of one source.
func (all samples) from(source string) uint64 {
	return all.filter(func(s sample) bool { return s.labels["source"] == source }).sum()
}

func (all samples) sum() (sum uint64) {
	for _, s := range all {
		sum += s.value
	}
	return sum
}

func (all samples) most() (most uint64) {
	for _, s := range all {
		most = max(most, s.value)
	}
	return most
}

// labelValues returns the different values of a label, in order.
func (all samples) labelValues(label string) []string {
	values := map[string]bool{}
	for _, s := range all {
		if value := s.labels[label]; value != "" {
			values[value] = true
		}
	}
	return slices.Sorted(maps.Keys(values))
}

// size returns the number in a label, or 0 if it has none, as when vLLM writes "None".
func (all samples) size(label string) int64 {
	for _, text := range all.labelValues(label) {
		if n, err := strconv.ParseInt(text, 10, 32); err == nil && n > 0 {
			return n
		}
	}
	return 0
}
