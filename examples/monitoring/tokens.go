package main

import (
	"fmt"

	"github.com/tierstat/tierstat/metrics"
)

// The engines' own counts of tokens.
const (
	// vllmTokens has three sources, which add up to the whole prompt: local_compute,
	// local_cache_hit and external_kv_transfer.
	vllmTokens   = "vllm:prompt_tokens_by_source_total"
	sglangPrompt = "sglang:prompt_tokens_total"
	// sglangCached is absent until the first hit.
	sglangCached = "sglang:cached_tokens_total"
)

// promptTokens and cachedTokens give both sides of every hit rate. They count each
// engine once: by tierstat's series if it has them, and otherwise by its own.

// promptTokens is the rate of prompt tokens, by engine and class.
func (s scope) promptTokens() string {
	vllm := sum("without (source)", s.rateOf(s.selector(vllmTokens)))
	return s.orEngines(s.reportedRate(metrics.PromptTokens), vllm+" or "+s.sglangPrompts())
}

func (s scope) sglangPrompts() string {
	return sum("without (is_streaming)", s.rateOf(s.selector(sglangPrompt)))
}

// cachedTokens is the rate of cached tokens, by engine, class and tier. It leaves out
// those that have no prompt tokens beside them, as with events alone. It also leaves
// out a device that has never had a hit, because the host may have none.
func (s scope) cachedTokens() string {
	device := s.peak(metrics.CachedTokens, fmt.Sprintf("%s=%q", metrics.TierLabel, metrics.DeviceLabel))
	own := fmt.Sprintf("%s and ignoring (tier) %s unless %s == 0", s.rate(metrics.CachedTokens), s.reportedRate(metrics.PromptTokens), device)

	vllm := s.rateOf(s.selector(vllmTokens, `source=~"local_cache_hit|external_kv_transfer"`))
	vllm = relabel(withLabel(vllm, metrics.TierLabel, "external"), metrics.TierLabel, metrics.DeviceLabel, "source", "local_cache_hit")
	// SGLang's tiers get the names that watch gives them. An older one has only a total.
	sglang := withLabel(s.rateOf(s.selector(sglangCached)), metrics.TierLabel, "any")
	for _, source := range [][2]string{{"device", metrics.DeviceLabel}, {"host", "0:primary"}, {"storage.*", "1:storage"}} {
		sglang = relabel(sglang, metrics.TierLabel, source[1], "cache_source", source[0])
	}
	noHitYet := withLabel("0 * "+s.sglangPrompts(), metrics.TierLabel, metrics.DeviceLabel)
	engines := sum("without (source, cache_source, is_streaming)", vllm+" or "+sglang) + " or ignoring (tier) " + noHitYet
	return s.orEngines(own, engines)
}

// orEngines adds the engines' own figures for those that tierstat does not count,
// either inside them or through a watch.
func (s scope) orEngines(own, engines string) string {
	counted := s.reportedRate(metrics.PromptTokens)
	watched := watchedInstances(s.rate(metrics.PromptTokens, `engine_instance!=""`) + " > 0")
	return fmt.Sprintf("((%s) or (%s unless ignoring (tier, class) %s unless on (instance) %s))",
		own, withLabel(engines, "class", "default"), counted, watched)
}

// watchedInstances turns the series of a watch into the instance labels under which
// Prometheus would scrape those engines. A sidecar reaches its engine over loopback,
// so that one has the watch's host, or its very instance if that is a pod's name.
func watchedInstances(series string) string {
	const loopback = "/(?:127[.]0[.]0[.]1|localhost|.::1.)"
	at := fmt.Sprintf(`label_join(group by (instance, engine_instance) (%s), "at", "/", "instance", "engine_instance")`, series)
	at = relabel(at, "at", "$1$2", "at", "(.*):[0-9]+"+loopback+"(:.*)")
	at = relabel(at, "at", "$1$2", "at", "(.*)"+loopback+":.*|.*/(.*)")
	return relabel("group by (at) ("+at+")", "instance", "$1", "at", "(.*)")
}

// restarts counts each engine's restarts within the window. A watch's counters go on
// through them, so it counts them itself.
func (s scope) restarts() string {
	resets := func(series string) string { return fmt.Sprintf("resets(%s[%s])", series, s.window) }
	return sum("without (class, source, is_streaming)", fmt.Sprintf("%s or %s or %s or changes(%s[%s])",
		resets(s.value(metrics.PromptTokens)), resets(s.selector(vllmTokens)), resets(s.selector(sglangPrompt)), s.selector(watchRestarts), s.window))
}
