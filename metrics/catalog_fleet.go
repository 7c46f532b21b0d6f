package metrics

const (
	sharedPrefix = ownPrefix + "shared_"
	onFleet      = "a fleet's own snapshot"
)

// The metrics of a fleet. Only FleetEngines is also its members', so a scrape that has
// the members' series and the shared ones counts nothing twice.
var (
	FleetEngines = define(Description{
		Name: ownPrefix + "fleet_engines", Kind: KindGauge, Unit: perEngine, Appears: "a fleet of two or more",
		Help: "1 for each engine whose causes take the rest of its fleet into account.",
	})
	SharedMisses = define(Description{
		Name: sharedPrefix + "capacity_misses_total", Kind: KindCounter, Unit: perChunk, Label: "chunks", Appears: onFleet,
		Help: "As capacity_misses_total, for one cache shared by the fleet.",
	})
	SharedRequests = define(Description{
		Name: sharedPrefix + "capacity_requests_total", Kind: KindCounter, Unit: perChunk, Label: "chunks", Appears: onFleet,
		Help: "The denominator of the shared cache's misses.",
	})
	SharedFilled = define(Description{
		Name: sharedPrefix + "capacity_filled", Kind: KindGauge, Unit: "{boolean}", Label: "chunks", Appears: onFleet,
		Help: "As capacity_filled, for the shared cache.",
	})
	SharedSampling = define(Description{
		Name: sharedPrefix + "capacity_sampling", Kind: KindGauge, Unit: perKey, Label: "chunks", Appears: onFleet,
		Help: "As capacity_sampling, for the shared cache.",
	})
	SharedCacheSize = define(Description{
		Name: sharedPrefix + "cache_chunks", Kind: KindGauge, Unit: perChunk, Appears: onFleet,
		Help: "The members' cache_chunks added up.",
	})
	SharedIdealChunks = define(Description{
		Name: sharedPrefix + "ideal_chunks_total", Kind: KindCounter, Unit: perChunk, Appears: onFleet,
		Label: "outcome", Variants: IdealChunks.Describe().Variants,
		Help: "As ideal_chunks_total, for one shared cache of that size.",
	})
)
