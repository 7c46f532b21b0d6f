package metrics

const onEvents = "a kvevents.Observer"

// The metrics of a cache that is watched through its events.
var (
	Incomplete = define(Description{
		Name: ownPrefix + "incomplete", Kind: KindGauge, Unit: "{boolean}", Tiers: DeviceAndTiers, Appears: onEvents,
		Help: "1 while the tier may hold chunks that its events have not shown. What it served is then a lower bound.",
	})
	EngineKind = define(Description{
		Name: ownPrefix + "engine_kind", Kind: KindGauge, Unit: "{boolean}", Appears: onEvents,
		Label: "kind", Variants: []string{"vllm", "sglang"},
		Help: "1 for the kind of engine that is watched, whose settings the findings name.",
	})
	PastPromptTokens = define(Description{
		Name: ownPrefix + "past_prompt_tokens_total", Kind: KindCounter, Unit: perToken, Appears: onEvents,
		Help: "The part of the prompt tokens that a watched engine had counted before it was first read.",
	})
	PastCachedTokens = define(Description{
		Name: ownPrefix + "past_cached_tokens_total", Kind: KindCounter, Unit: perToken, Tiers: DeviceAndTiers, Appears: onEvents,
		Help: "The same part of the cached tokens.",
	})
)
