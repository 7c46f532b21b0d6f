package metrics

import "time"

const (
	devicePrefix = "vllm:kv_offload_"
	vllmPrefix   = devicePrefix + "tiering_"
	ownPrefix    = "tierstat_"
)

const (
	seconds   = "s"
	byteUnit  = "By"
	fraction  = "1"
	perChunk  = "{chunk}"
	perJob    = "{job}"
	perToken  = "{token}"
	perKey    = "{key}"
	perEngine = "{engine}"
)

const (
	us  = time.Microsecond
	ms  = time.Millisecond
	sec = time.Second
)

// These say when the optional series appear.
const (
	onServed = "the class's first Served, but for the default class"
	onSizes  = "the size of every tier"
	onUsage  = "a SetUsage that tells it"
)

// The metrics that vLLM's tracker has. A query written for vLLM works unchanged.
var (
	ChunkQueries = define(Description{
		Name: vllmPrefix + "chunk_queries_total", Kind: KindCounter, Unit: perChunk, Tiers: AllTiers,
		Help: "Chunks that the tier answered with a hit or a miss, once per request.",
	})
	ChunkHits = define(Description{
		Name: vllmPrefix + "chunk_hits_total", Kind: KindCounter, Unit: perChunk, Tiers: AllTiers,
		Help: "Queried chunks that the tier had.",
	})
	LookupSyncDelay = define(Description{
		Name: vllmPrefix + "lookup_sync_delay_seconds", Kind: KindHistogram, Unit: seconds, Tiers: AllTiers,
		Bounds: []time.Duration{10 * us, 50 * us, 100 * us, 500 * us, ms, 5 * ms, 10 * ms, 50 * ms, 100 * ms, 500 * ms, sec},
		Help:   "Time that the scheduler spent in the lookup that answered a query.",
	})
	LookupAsyncDelay = define(Description{
		Name: vllmPrefix + "lookup_async_delay_seconds", Kind: KindHistogram, Unit: seconds, Tiers: AllTiers,
		Bounds: []time.Duration{100 * us, 500 * us, ms, 5 * ms, 10 * ms, 50 * ms, 100 * ms, 500 * ms, sec, 5 * sec, 10 * sec},
		Help:   "Time from a chunk's first retry to its answer.",
	})
	ReadBytes = define(Description{
		Name: vllmPrefix + "read_bytes_total", Kind: KindCounter, Unit: byteUnit, Tiers: SecondaryTiers,
		Help: "Bytes that promotions read from the tier.",
	})
	ReadTime = define(Description{
		Name: vllmPrefix + "read_time_total", Kind: KindCounter, Unit: seconds, Tiers: SecondaryTiers,
		Help: "Seconds that promotions spent moving those bytes, without queueing.",
	})
	WriteBytes = define(Description{
		Name: vllmPrefix + "write_bytes_total", Kind: KindCounter, Unit: byteUnit, Tiers: SecondaryTiers,
		Help: "Bytes that cascades wrote to the tier.",
	})
	WriteTime = define(Description{
		Name: vllmPrefix + "write_time_total", Kind: KindCounter, Unit: seconds, Tiers: SecondaryTiers,
		Help: "Seconds that cascades spent moving those bytes, without queueing.",
	})
	PromotionFailures = define(Description{
		Name: vllmPrefix + "promotion_job_failures_total", Kind: KindCounter, Unit: perJob, Tiers: SecondaryTiers,
		Help: "Promotions from the tier that failed.",
	})
	CascadeFailures = define(Description{
		Name: vllmPrefix + "cascade_job_failures_total", Kind: KindCounter, Unit: perJob, Tiers: SecondaryTiers,
		Help: "Cascades to the tier that failed.",
	})
	AllocationFailures = define(Description{
		Name: vllmPrefix + "promotion_allocation_failures_total", Kind: KindCounter, Unit: perChunk,
		Help: "Chunks whose promotion found no room in the primary tier.",
	})
	PromotionLatency = define(Description{
		Name: vllmPrefix + "promotion_latency_seconds", Kind: KindHistogram, Unit: seconds, Tiers: SecondaryTiers,
		Bounds: []time.Duration{5 * ms, 10 * ms, 25 * ms, 50 * ms, 100 * ms, 250 * ms, 500 * ms, sec, 2500 * ms, 5 * sec, 10 * sec, 30 * sec, 60 * sec},
		Label:  "result", Variants: []string{"success", "failure"},
		Help: "Time from a promotion's start to its finish, queueing included.",
	})
	ActivePromotions = define(Description{
		Name: vllmPrefix + "active_promotion_jobs", Kind: KindGauge, Unit: perJob, Tiers: SecondaryTiers,
		Help: "Promotions in flight.",
	})
	ActiveCascades = define(Description{
		Name: vllmPrefix + "active_cascade_jobs", Kind: KindGauge, Unit: perJob, Tiers: SecondaryTiers,
		Help: "Cascades in flight.",
	})
	PrimaryWriteUsage = define(Description{
		Name: vllmPrefix + "primary_write_usage_perc", Kind: KindGauge, Unit: fraction, Tiers: SecondaryTiers,
		Help: "Fraction of the primary tier pinned by the tier's promotions; 1 is all of it.",
	})
	PrimaryReadUsage = define(Description{
		Name: vllmPrefix + "primary_read_usage_perc", Kind: KindGauge, Unit: fraction, Tiers: SecondaryTiers,
		Help: "Fraction of the primary tier pinned by the tier's cascades; 1 is all of it.",
	})
	StoresDropped = define(Description{
		Name: vllmPrefix + "backpressure_stores_dropped_total", Kind: KindCounter, Unit: "{store}", Tiers: SecondaryTiers,
		Help: "Stores that backpressure refused.",
	})
	ChunksDropped = define(Description{
		Name: vllmPrefix + "backpressure_blocks_dropped_total", Kind: KindCounter, Unit: perChunk, Tiers: SecondaryTiers,
		Help: "Chunks in the stores that backpressure refused.",
	})
	StoreLatency = define(Description{
		Name: vllmPrefix + "backpressure_store_latency_ema", Kind: KindGauge, Unit: "s/MiBy", Tiers: DetectorTiers,
		Help: "The detector's moving average of store latency, in seconds per MiB.",
	})
	DeviceLoadBytes = define(Description{
		Name: devicePrefix + "load_bytes_total", Kind: KindCounter, Unit: byteUnit,
		Help: "Bytes moved from the primary tier to the device.",
	})
	DeviceLoadTime = define(Description{
		Name: devicePrefix + "load_time_total", Kind: KindCounter, Unit: seconds,
		Help: "Seconds spent moving bytes from the primary tier to the device.",
	})
	DeviceStoreBytes = define(Description{
		Name: devicePrefix + "store_bytes_total", Kind: KindCounter, Unit: byteUnit,
		Help: "Bytes moved from the device to the primary tier.",
	})
	DeviceStoreTime = define(Description{
		Name: devicePrefix + "store_time_total", Kind: KindCounter, Unit: seconds,
		Help: "Seconds spent moving bytes from the device to the primary tier.",
	})
)

// The metrics that tierstat adds.
var (
	Misuse = define(Description{
		Name: ownPrefix + "misuse_total", Kind: KindCounter, Unit: "{call}",
		Label: "kind", Variants: []string{"tier", "result", "size", "duration", "length", "double_finish", "limit", "detector"},
		Help: "Calls that were ignored or corrected.",
	})
	AbandonedRetries = define(Description{
		Name: ownPrefix + "abandoned_retries_total", Kind: KindCounter, Unit: perChunk, Tiers: AllTiers,
		Help: "Retried chunks that had no answer when their request was allocated or finished.",
	})
	OldestJobAge = define(Description{
		Name: ownPrefix + "oldest_job_age_seconds", Kind: KindGauge, Unit: seconds, Tiers: SecondaryTiers,
		Label: "kind", Variants: []string{"promotion", "cascade"},
		Help: "Age of the oldest job in flight; zero if there is none.",
	})
	RequestedChunks = define(Description{
		Name: ownPrefix + "requested_chunks_total", Kind: KindCounter, Unit: perChunk,
		Help: "Chunks that requests wanted, whether or not a scan reached them.",
	})
	CapacityMisses = define(Description{
		Name: ownPrefix + "capacity_misses_total", Kind: KindCounter, Unit: perChunk, Label: "chunks",
		Help: "Requested chunks that an LRU cache of this many chunks would have missed; an estimate.",
	})
	CapacityRequests = define(Description{
		Name: ownPrefix + "capacity_requests_total", Kind: KindCounter, Unit: perChunk, Label: "chunks",
		Help: "Chunks requested while the curve had this size; the denominator of its misses.",
	})
	CapacityFilled = define(Description{
		Name: ownPrefix + "capacity_filled", Kind: KindGauge, Unit: "{boolean}", Label: "chunks",
		Help: "1 once a cache of this many chunks would have filled. While it is 0, that size's hit rate is a lower bound.",
	})
	PromotedChunks = define(Description{
		Name: ownPrefix + "promoted_chunks_total", Kind: KindCounter, Unit: perChunk, Tiers: SecondaryTiers,
		Label: "outcome", Variants: []string{"used", "wasted"},
		Help: "Promoted chunks that were used, or were evicted or promoted again first.",
	})
	ServedRequests = define(Description{
		Name: ownPrefix + "served_requests_total", Kind: KindCounter, Unit: "{request}",
		Help: "Requests whose outcome was reported.",
	})
	PromptTokens = define(Description{
		Name: ownPrefix + "prompt_tokens_total", Kind: KindCounter, Unit: perToken, Label: "class", Appears: onServed,
		Help: "Tokens in the prompts of served requests.",
	})
	CachedTokens = define(Description{
		Name: ownPrefix + "cached_tokens_total", Kind: KindCounter, Unit: perToken, Tiers: DeviceAndTiers, Label: "class", Appears: onServed,
		Help: "Prompt tokens that were delivered from cache, by the tier where they were found.",
	})
	ComputedChunks = define(Description{
		Name: ownPrefix + "computed_chunks_total", Kind: KindCounter, Unit: perChunk,
		Label: "cause", Variants: []string{"new", "evicted", "expired", "refused", "failed", "cleared", "unused", "elsewhere"},
		Help: "Chunks that had to be computed. The total is exact, and its split by cause is an estimate.",
	})
	StoredChunks = define(Description{
		Name: ownPrefix + "stored_chunks_total", Kind: KindCounter, Unit: perChunk, Tiers: DeviceAndTiers,
		Help: "Chunks that entered the tier.",
	})
	LostChunks = define(Description{
		Name: ownPrefix + "lost_chunks_total", Kind: KindCounter, Unit: perChunk, Tiers: DeviceAndTiers,
		Label: "reason", Variants: []string{"evicted", "expired", "refused", "failed"},
		Help: "Chunks that left the tier, or never got into it.",
	})
	Clears = define(Description{
		Name: ownPrefix + "clears_total", Kind: KindCounter, Unit: "{clear}", Tiers: DeviceAndTiers,
		Help: "Times that the tier was emptied.",
	})
	EvictionAge = define(Description{
		Name: ownPrefix + "eviction_age_seconds", Kind: KindHistogram, Unit: seconds, Tiers: DeviceAndTiers, Appears: "the tier's first ChunksStored",
		Bounds: []time.Duration{sec, 5 * sec, 10 * sec, 30 * sec, 60 * sec, 120 * sec, 300 * sec, 600 * sec, 1800 * sec, time.Hour, 3 * time.Hour, 8 * time.Hour, 24 * time.Hour},
		Help:   "Time from a chunk's last store or request to its eviction; an estimate from a sample.",
	})
	TierChunks = define(Description{
		Name: ownPrefix + "tier_chunks", Kind: KindGauge, Unit: perChunk, Tiers: DeviceAndTiers, Appears: onUsage,
		Help: "Chunks that the tier holds.",
	})
	TierCapacityChunks = define(Description{
		Name: ownPrefix + "tier_capacity_chunks", Kind: KindGauge, Unit: perChunk, Tiers: DeviceAndTiers, Appears: onUsage,
		Help: "Chunks that the tier can hold.",
	})
	TierBytes = define(Description{
		Name: ownPrefix + "tier_bytes", Kind: KindGauge, Unit: byteUnit, Tiers: DeviceAndTiers, Appears: onUsage,
		Help: "Bytes that the tier holds.",
	})
	TierCapacityBytes = define(Description{
		Name: ownPrefix + "tier_capacity_bytes", Kind: KindGauge, Unit: byteUnit, Tiers: DeviceAndTiers, Appears: onUsage,
		Help: "Bytes that the tier can hold.",
	})
	FailedChecks = define(Description{
		Name: ownPrefix + "doubt", Kind: KindGauge, Unit: "{boolean}", Label: "check",
		Help: "1 while a check finds that the figures disagree, or that the view is partial.",
	})
	FindingGain = define(Description{
		Name: ownPrefix + "finding_gain", Kind: KindGauge, Unit: fraction, Label: "remedy", Variants: everyRemedy, Appears: "the remedy's first finding",
		Help: "What a remedy would add to the hit rate, by the last 5 to 10 minutes; 0 if there is no such finding.",
	})
	UnstoredChunks = define(Description{
		Name: ownPrefix + "unstored_chunks_total", Kind: KindCounter, Unit: perChunk, Label: "cause", Variants: []string{"new", "evicted"},
		Help: "Computed chunks that had been computed before, and that the lowest tier never stored; an estimate.",
	})
	CapacitySampling = define(Description{
		Name: ownPrefix + "capacity_sampling", Kind: KindGauge, Unit: perKey, Label: "chunks",
		Help: "Keys that one sampled key stands for in this size's estimate; 0 while it is exact.",
	})
	CacheSize = define(Description{
		Name: ownPrefix + "cache_chunks", Kind: KindGauge, Unit: perChunk, Appears: onSizes,
		Help: "Today's place on the curve: the capacity of the largest tier.",
	})
	IdealChunks = define(Description{
		Name: ownPrefix + "ideal_chunks_total", Kind: KindCounter, Unit: perChunk, Appears: onSizes,
		Label: "outcome", Variants: []string{"hit", "cleared", "missed"},
		Help: "Requested chunks that an LRU cache of today's size would have hit, missed only for a clear, or missed; an estimate.",
	})
	ChunkTokens = define(Description{
		Name: ownPrefix + "chunk_tokens", Kind: KindGauge, Unit: perToken, Appears: "the first hit that shows it, or " + onEvents,
		Help: "Tokens in one chunk, which for a watched engine is one of its blocks.",
	})
	UnknownSeries = define(Description{
		Name: ownPrefix + "unknown_series_total", Kind: KindCounter, Unit: "{series}", Appears: "the decoding of a snapshot that has one",
		Help: "Series left out of decoded snapshots because this release does not know them.",
	})
)
