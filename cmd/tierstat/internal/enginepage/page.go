// Package enginepage reads what vLLM or SGLang counts about its cache from its /metrics page.
package enginepage

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tierstat/tierstat/kvevents"
)

const (
	maxRanks      = 1024
	maxModelBytes = 1024
)

// Page is one reading of an engine's page.
type Page struct {
	Model string
	// Decodes is true of a node that says that others compute its prompts.
	Decodes bool
	// Ranks has the counters of each data-parallel rank, and is never empty.
	Ranks map[int]kvevents.Counters
}

var (
	errNoEngine = errors.New("it has no token counts of vLLM or SGLang: give the engine's own address and not a router's, " +
		"and start vLLM without --disable-log-stats, or SGLang with --enable-metrics")
	// Taking the missing count for zero would look like a restart, after which the engine's whole past counts again.
	errNoPromptTokens = errors.New("it counts cached tokens but no prompt tokens, so a part of it is missing")
	errNoCachedTokens = errors.New("it does not count cached tokens, as vLLM does from 0.10 on")
)

// Parse reads a page in Prometheus's text format.
func Parse(r io.Reader) (page Page, err error) {
	all, err := readSamples(r)
	if err != nil {
		return Page{}, err
	}
	models := all.labelValues("model_name")
	switch {
	case len(models) > 1:
		return Page{}, fmt.Errorf("it mixes %d models, so it is not one engine's", len(models))
	case all.has(vllmPrompt, vllmBySource):
		page.Ranks, err = vllmRanks(all)
	case all.has(sglangCached) && !all.has(sglangPrompt):
		err = errNoPromptTokens
	case all.has(sglangPrompt, sglangGPUTokens, sglangPageTokens):
		page.Decodes = slices.Equal(all.labelValues("engine_type"), []string{"decode"})
		page.Ranks, err = sglangRanks(all, page.Decodes)
	default:
		err = errNoEngine
	}
	if err != nil {
		return Page{}, err
	}
	if len(models) == 1 {
		page.Model = strings.ToValidUTF8(models[0][:min(len(models[0]), maxModelBytes)], "")
	}
	if seconds := all.named(processStart).most(); seconds > 0 {
		for rank, c := range page.Ranks {
			c.Started = time.Unix(int64(seconds), 0)
			page.Ranks[rank] = c
		}
	}
	return page, nil
}

func vllmRanks(all samples) (map[int]kvevents.Counters, error) {
	if !all.has(vllmByTier, vllmBySource, vllmHits) {
		return nil, errNoCachedTokens
	}
	byRank, err := splitByRank(all.named(vllmSeries...), "engine")
	ranks := map[int]kvevents.Counters{}
	for rank, own := range byRank {
		bySource, byTier := own.named(vllmBySource), own.named(vllmByTier)
		c := kvevents.Counters{Engine: kvevents.VLLM, PromptTokens: max(own.named(vllmPrompt).sum(), bySource.sum())}
		switch {
		case len(byTier) > 0:
			c.DeviceTokens, c.HostTokens = byTier.from("device"), byTier.from("host")
			c.StorageTokens, c.PeerTokens = byTier.from("disk"), byTier.from("p2p")
			c.ExternalTokens = byTier.sum() - c.DeviceTokens - c.HostTokens - c.StorageTokens - c.PeerTokens
		case len(bySource) > 0:
			c.DeviceTokens = bySource.from("local_cache_hit")
			c.ExternalTokens = bySource.from("external_kv_transfer")
		default:
			// Older engines count hits at each lookup, so the hits are a share of the lookups.
			c.PromptTokens = max(c.PromptTokens, own.named(vllmQueries).sum())
			c.DeviceTokens, c.ExternalTokens = own.named(vllmHits).sum(), own.named(vllmExternalHits).sum()
		}
		cache, offload := own.named(vllmCacheInfo), own.named(vllmOffloadInfo)
		c.BlockTokens, c.DeviceBlocks = int(cache.size("block_size")), cache.size("num_gpu_blocks")
		// A chunk may be several blocks, and only some releases say how many.
		c.HostBlocks = offload.size("cpu_num_chunks") * max(1, offload.size("cpu_blocks_per_chunk"))
		ranks[rank] = c
	}
	return ranks, err
}

func sglangRanks(all samples, decodes bool) (map[int]kvevents.Counters, error) {
	cached := all.named(sglangCached)
	total := kvevents.Counters{PromptTokens: all.named(sglangPrompt).sum()}
	for _, s := range cached {
		switch source := s.labels["cache_source"]; {
		case decodes: // It repeats what its prefill node counted.
		case source == "device":
			total.DeviceTokens += s.value
		case source == "host":
			total.HostTokens += s.value
		case strings.HasPrefix(source, "storage"):
			total.StorageTokens += s.value
		case source == "total" || source == "":
			total.UnsplitTokens += s.value
		default:
			total.ExternalTokens += s.value
		}
	}
	if decodes {
		total.PeerTokens = total.PromptTokens
	}
	// Only the schedulers' series name a rank. Tokens are counted once for all of them.
	byRank, err := splitByRank(all.named(sglangGPUTokens, sglangPageTokens, sglangPages, sglangHostTokens), "dp_rank")
	ranks := map[int]kvevents.Counters{}
	for i, rank := range slices.Sorted(maps.Keys(byRank)) {
		// The shares add up to the total, and none falls while the total rises.
		share := func(tokens uint64) uint64 { return (tokens + uint64(i)) / uint64(len(byRank)) }
		c := kvevents.Counters{
			Engine: kvevents.SGLang, Shared: len(byRank) > 1, PromptTokens: share(total.PromptTokens),
			DeviceTokens: share(total.DeviceTokens), HostTokens: share(total.HostTokens), StorageTokens: share(total.StorageTokens),
			PeerTokens: share(total.PeerTokens), ExternalTokens: share(total.ExternalTokens), UnsplitTokens: share(total.UnsplitTokens),
		}
		// Each tensor-parallel rank repeats the sizes.
		own := byRank[rank]
		if pageTokens := own.named(sglangPageTokens).most(); pageTokens > 0 && pageTokens <= maxSize {
			c.BlockTokens = int(pageTokens)
			c.DeviceBlocks = int64(max(own.named(sglangPages).most(), own.named(sglangGPUTokens).most()/pageTokens))
			c.HostBlocks = int64(own.named(sglangHostTokens).most() / pageTokens)
		}
		ranks[rank] = c
	}
	return ranks, err
}

// splitByRank groups samples by a label. Unless it names several ranks, all samples belong to one.
func splitByRank(all samples, label string) (map[int]samples, error) {
	byRank := map[int]samples{}
	for _, s := range all {
		text, named := s.labels[label]
		if !named {
			continue
		}
		rank, err := strconv.ParseUint(text, 10, 16)
		if err != nil {
			return nil, fmt.Errorf("the label %s=%.20q of %s is not a rank", label, text, s.name)
		}
		byRank[int(rank)] = append(byRank[int(rank)], s)
	}
	switch {
	case len(byRank) > maxRanks:
		return nil, fmt.Errorf("it has more than %d ranks", maxRanks)
	case len(byRank) <= 1:
		for rank := range byRank {
			return map[int]samples{rank: all}, nil
		}
		return map[int]samples{0: all}, nil
	}
	return byRank, nil
}
