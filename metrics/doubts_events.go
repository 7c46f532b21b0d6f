package metrics

import "strings"

// eventChecks are the checks of a cache that is watched through its events.
func eventChecks() []check {
	spoilsAll := func(name string, vllm, sglang string) check {
		return check{name: name, undermines: everyRemedy, text: func(s Snapshot) string { return s.byEngine(vllm, sglang) }}
	}
	checks := []check{
		spoilsAll("no_events",
			"vLLM computes prompts but announces no block, so only its own counts are known: keep prefix caching on, and check that its events reach the watcher.",
			"SGLang computes prompts but announces no block, so only its own counts are known: HiCache announces blocks from version 0.5.11 on."),
		spoilsAll("unseen_loads",
			"vLLM loads blocks that its events do not show, so they seem computed: either it is a decode node, whose blocks come from its prefill node and were not lost to routing, "+
				"or its connector sends no events or hashes in its own way, as NIXL and LMCache do.",
			"SGLang loads blocks that its events do not show, so they seem computed: either it is a decode node, whose blocks come from its prefill node and were not lost to routing, "+
				"or it has LMCache, or a storage backend whose prefetches it does not announce."),
		spoilsAll("no_removals",
			"A lower tier must have dropped blocks but announces no removal, as Mooncake's store and LMCache do not, so its events cannot say what it holds or supplies: "+
				"take the loads from the engine's own counters.", ""),
		spoilsAll("repeated_stores",
			"A tier often stores blocks that it is believed to hold, so loads from it are not claimed: its connector leaves some removals unannounced, or the events of several ranks are mixed.",
			"A tier often stores blocks that it is believed to hold, so loads from it are not claimed: SGLang gives equal hashes to different LoRA adapters and cache salts, "+
				"so take the loads from its own counters (--enable-metrics)."),
		spoilsAll("fewer_loads",
			"vLLM counts fewer loaded tokens than its events imply, so the causes are too few: loads may fail or come too late, or requests may be preempted and load twice.",
			"SGLang counts fewer loaded tokens than its events imply, so the causes are too few: LoRA adapters or cache salts may share hashes, or requests may be retracted and load twice."),
		spoilsAll("missed_events",
			"It is too early to tell what would help: a tier may hold blocks whose events were not seen, after a late start, a lost batch or a reset, "+
				"so loads are a lower bound until it has turned over; a replay_endpoint in --kv-events-config lets lost batches be fetched.", ""),
	}
	return append(checks,
		check{name: "silent_engine", undermines: everyRemedy, spoilsCurve: true, text: func(Snapshot) string {
			return "An engine serves prompts but sends no events, so the causes and the curve leave it out, and what it holds seems new to the others: give every engine --kv-events-config."
		}},
		check{name: "hash_seed", undermines: []string{routing}, text: func(s Snapshot) string {
			return s.byEngine(
				"The engines give the same text different hashes, or have no hash in common, so what routing costs and what a shared cache would save cannot be seen: "+
					"give each the same PYTHONHASHSEED and --prefix-caching-hash-algo.",
				"The engines have no hash in common, so what routing costs and what a shared cache would save cannot be seen: give each the same model and --page-size.")
		}},
		check{name: "few_stores", undermines: []string{space}, spoilsCurve: true, text: func(s Snapshot) string {
			return s.byEngine(
				"RAM stores few of the computed blocks, so no size would hit what the curve says: lower store_threshold in kv_connector_extra_config, if it is set.",
				"RAM stores few of the computed blocks, so no size would hit what the curve says: set --hicache-write-policy write_through.")
		}},
		check{name: "write_back", undermines: []string{space}, spoilsCurve: true, text: func(Snapshot) string {
			return "RAM takes a block only when the GPU evicts it, as with --hicache-write-policy write_back, so it serves more than the curve says at each size."
		}},
	)
}

// byEngine picks the text for the kinds of engine that the snapshot has. An empty one for SGLang means the same.
func (s Snapshot) byEngine(vllm, sglang string) string {
	switch isVLLM, isSGLang := s.has(EngineKind, "vllm"), s.has(EngineKind, "sglang"); {
	case sglang == "" || isVLLM && !isSGLang:
		return vllm
	case isSGLang && !isVLLM:
		return sglang
	}
	return strings.TrimSpace(vllm + " " + sglang)
}

// engineSetting returns a sentence that names the engine's own setting for a remedy,
// or nothing if the engine is not known.
func (s Snapshot) engineSetting(remedy, tier string) string {
	switch {
	case !s.has(EngineKind):
		return ""
	case remedy == routing:
		return s.byEngine("Put a prefix-aware router in front of vLLM, such as llm-d's, Dynamo's or the production stack's.", "For SGLang's router that is --policy cache_aware.")
	case remedy == resets:
		return s.byEngine("vLLM clears its cache when it restarts or sleeps, and on /reset_prefix_cache.", "SGLang clears its cache when it restarts or updates its weights, and on /flush_cache.")
	case remedy == admission && tier == primaryLabel:
		return s.byEngine(
			"In vLLM's kv_connector_extra_config, lower store_threshold, set offload_prompt_only to false to keep generated text, or lower block_size to keep the ends of prompts.", "In SGLang, set --hicache-write-policy write_through.")
	case remedy == space && tier == primaryLabel:
		return s.byEngine("In vLLM, raise --kv-offloading-size, or cpu_bytes_to_use in kv_connector_extra_config.", "In SGLang, raise --hicache-ratio or --hicache-size.")
	case remedy == space && tier == DeviceLabel:
		setting := s.byEngine("vLLM adds a tier in RAM with --kv-offloading-size.", "SGLang adds a tier in RAM with --enable-hierarchical-cache.")
		if !s.has(PromptTokens) {
			setting += " This does not hold for a decode node, or with a connector that sends no events, such as NIXL or LMCache: events alone cannot see their loads."
		}
		return setting
	}
	return ""
}
