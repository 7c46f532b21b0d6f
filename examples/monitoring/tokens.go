package main

import (
	"fmt"

	"github.com/tierstat/tierstat/metrics"
)

// vllmTokens is vLLM's own count of prompt tokens. Its three sources add up to
// the whole prompt: local_compute, local_cache_hit and external_kv_transfer.
const vllmTokens = "vllm:prompt_tokens_by_source_total"

// The two functions below give both sides of every hit rate. They count each
// engine once: by tierstat's series if it has them, and otherwise by vLLM's.

// promptTokens is the rate of prompt tokens, by engine and class.
func (s scope) promptTokens() string {
	vllm := sum("without (source)", s.rateOf(s.selector(vllmTokens)))
	return fmt.Sprintf("(%s or ignoring (class) %s)", s.reportedRate(metrics.PromptTokens), withLabel(vllm, "class", "default"))
}

// cachedTokens is the rate of cached tokens, by engine, class and tier. It leaves
// out those that have no prompt tokens beside them, such as the ones from
// tierstat watch, which vLLM has counted already. It also leaves out a device
// that has never had a hit, because the host may have none.
func (s scope) cachedTokens() string {
	prompts := s.reportedRate(metrics.PromptTokens)
	device := s.peak(metrics.CachedTokens, fmt.Sprintf("%s=%q", metrics.TierLabel, metrics.DeviceLabel))
	own := fmt.Sprintf("%s and ignoring (tier) %s unless %s == 0", s.rate(metrics.CachedTokens), prompts, device)
	from := func(source, tier string) string {
		tokens := sum("without (source)", s.rateOf(s.selector(vllmTokens, fmt.Sprintf("source=%q", source))))
		return withLabel(tokens, metrics.TierLabel, tier)
	}
	vllm := withLabel(from("local_cache_hit", metrics.DeviceLabel)+" or "+from("external_kv_transfer", "external"), "class", "default")
	return fmt.Sprintf("((%s) or (%s unless ignoring (tier, class) %s))", own, vllm, prompts)
}

// restarts counts each engine's restarts within the window.
func (s scope) restarts() string {
	resets := func(series string) string { return fmt.Sprintf("resets(%s[%s])", series, s.window) }
	return sum("without (class, source)", resets(s.value(metrics.PromptTokens))+" or "+resets(s.selector(vllmTokens)))
}
