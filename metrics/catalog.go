package metrics

import "github.com/tierstat/tierstat/internal/hist"

const (
	vllmPrefix = "vllm:kv_offload_tiering_"
	ownPrefix  = "tierstat_"
)

const (
	seconds  = "s"
	byteUnit = "By"
	fraction = "1"
	perChunk = "{chunk}"
	perJob   = "{job}"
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
		Name: vllmPrefix + "lookup_sync_delay_seconds", Kind: KindHistogram, Unit: seconds, Tiers: AllTiers, Bounds: hist.SyncBounds,
		Help: "Time that the scheduler spent in the lookup that answered a query.",
	})
	LookupAsyncDelay = define(Description{
		Name: vllmPrefix + "lookup_async_delay_seconds", Kind: KindHistogram, Unit: seconds, Tiers: AllTiers, Bounds: hist.AsyncBounds,
		Help: "Time from a chunk's first retry to its answer.",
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
		Name: vllmPrefix + "promotion_allocation_failures_total", Kind: KindCounter, Unit: perJob,
		Help: "Promotions that found no room in the primary tier.",
	})
	PromotionLatency = define(Description{
		Name: vllmPrefix + "promotion_latency_seconds", Kind: KindHistogram, Unit: seconds, Tiers: SecondaryTiers, Bounds: hist.PromotionBounds,
		Label: "result", Variants: []string{"success", "failure"},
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
	PromotedChunks = define(Description{
		Name: ownPrefix + "promoted_chunks_total", Kind: KindCounter, Unit: perChunk, Tiers: SecondaryTiers,
		Label: "outcome", Variants: []string{"used", "wasted"},
		Help: "Promoted chunks that were used, or were evicted or promoted again first.",
	})
)
