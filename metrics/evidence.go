package metrics

// evidence is a snapshot's figures in one unit, the chunk.
type evidence struct {
	Snapshot
	// chunks is those of the served requests, and computed those of them that were not cached.
	chunks, computed float64
	// cacheable is the share of the prompt tokens that lie in those chunks.
	cacheable float64
}

// watched reports whether the figures come from an engine's events, which alone give this series.
func (s Snapshot) watched() bool { return s.has(Incomplete) }

func (s Snapshot) evidence() evidence {
	e := evidence{Snapshot: s.withDenominators(), chunks: s.Value(RequestedChunks), computed: s.Value(ComputedChunks), cacheable: 1}
	prompt, cached, chunkTokens := s.Value(PromptTokens), s.Value(CachedTokens), s.Value(ChunkTokens)
	switch {
	case prompt == 0: // Events alone give no prompts, so shares are of the requested chunks.
	case s.watched(): // A watched engine's tokens may reach further back than its events.
	case chunkTokens > 0:
		e.chunks = e.computed + cached/chunkTokens
		e.cacheable = min(1, e.chunks*chunkTokens/prompt)
	case cached < prompt:
		e.chunks = e.computed * prompt / (prompt - cached)
	}
	e.chunks = max(e.chunks, e.computed, 1)
	return e
}

// inTokens turns a share of the chunks into one of the prompt tokens.
func (e evidence) inTokens(share float64) float64 {
	rate, _ := e.HitRate()
	if e.watched() { // A watched engine's rate may cover more time than its events.
		rate = 0
	}
	return min(share*e.cacheable, 1-rate)
}

func (e evidence) caused(cause string) float64 { return e.Value(ComputedChunks, cause) }

// evicted is the computed chunks that the lowest tier had stored and then evicted.
func (e evidence) evicted() float64 {
	return max(0, e.caused("evicted")-e.Value(UnstoredChunks, "evicted"))
}

// ideal returns the shares of the requested chunks that an LRU cache of today's size
// would have hit, and would have missed even if it had never been cleared.
func (e evidence) ideal(of curveSeries) (hit, missed float64, known bool) {
	all, curve := e.Value(of.ideal), e.curve(of)
	if len(curve) == 0 || all < e.Value(RequestedChunks)/2 || all == 0 || !e.CurveFits() {
		return 0, 0, false
	}
	// The window must have enough behind the curve as far as today's size.
	sizes := 0
	for range e.of(of.requests) {
		sizes++
	}
	known = len(curve) == sizes || e.has(of.size) && float64(curve[len(curve)-1].Chunks) >= e.Value(of.size)
	return e.Value(of.ideal, "hit") / all, e.Value(of.ideal, "missed") / all, known
}

// tierWithMost returns the label of the tier with the highest score, or nothing if none is above zero.
func (s Snapshot) tierWithMost(score func(label string) float64) (most string) {
	best := 0.0
	for _, label := range s.tierLabels() {
		if own := score(label); own > best {
			most, best = label, own
		}
	}
	return most
}
