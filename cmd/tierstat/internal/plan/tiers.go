package plan

import (
	"time"

	"github.com/tierstat/tierstat/internal/simulate"
)

// tier's savings are for the hits that no tier above it had.
type tier struct {
	Name string `json:"name"`
	size
	ShareOfHits float64 `json:"share_of_hits"`
}

// traffic is what the disks move together. The rates need a model and a time span.
type traffic struct {
	ReadBlocks    int64    `json:"read_blocks"`
	WrittenBlocks int64    `json:"written_blocks"`
	ReadRate      *float64 `json:"read_bytes_per_second,omitzero"`
	WriteRate     *float64 `json:"write_bytes_per_second,omitzero"`
	PeakReadRate  *float64 `json:"peak_read_bytes_per_second,omitzero"`
	PeakWriteRate *float64 `json:"peak_write_bytes_per_second,omitzero"`
	WrittenPerDay *float64 `json:"written_bytes_per_day,omitzero"`
}

func (r *result) tiersOf(o simulate.Outcome) (tiers []tier) {
	for i, tokens := range o.Tiers {
		tiers = append(tiers, tier{r.options.tiers[i].name, size{r.measured.tiers[i], r.savingsOf(tokens), o.Filled(i)}, share(tokens, sum(o.Tiers))})
	}
	return tiers
}

func sum(tokens []int64) (total int64) {
	for _, part := range tokens {
		total += part
	}
	return total
}

func (r *result) trafficOf(o simulate.Outcome) *traffic {
	if !r.options.given["disk"] {
		return nil
	}
	var t traffic
	var reads, writes, peakReads, peakWrites float64
	for _, minute := range o.Minutes {
		t.ReadBlocks, t.WrittenBlocks = t.ReadBlocks+minute.ReadBlocks, t.WrittenBlocks+minute.WrittenBlocks
		read, written := r.blocksMoved(minute)
		reads, writes, peakReads, peakWrites = reads+read, writes+written, max(peakReads, read), max(peakWrites, written)
	}
	if r.TokenBytes > 0 && r.SpanSeconds > 0 {
		overSpan, overMinute := float64(r.blockBytes())/r.SpanSeconds, r.minuteRate()
		reads, writes = reads*overSpan, writes*overSpan
		// The trace may end before its last minute does, which would put a peak below the mean.
		peakReads, peakWrites = max(peakReads*overMinute, reads), max(peakWrites*overMinute, writes)
		daily := writes * 24 * 60 * 60
		t.ReadRate, t.WriteRate, t.PeakReadRate, t.PeakWriteRate, t.WrittenPerDay = &reads, &writes, &peakReads, &peakWrites, &daily
	}
	return &t
}

// minuteRate is the bytes a second of one block a minute.
func (r *result) minuteRate() float64 { return float64(r.blockBytes()) / time.Minute.Seconds() }

// blocksMoved returns what a minute moved. Every saved state is written, but a load reads
// only its last, and so only a part of each block.
func (r *result) blocksMoved(minute simulate.Minute) (read, written float64) {
	read = float64(minute.ReadBlocks)
	if all := r.options.model.All; all.State > 0 {
		bytes := read*float64(r.BlockTokens*all.Attention) + float64(minute.Loads)*float64(all.State)
		read = min(read, bytes/float64(r.blockBytes()))
	}
	return read, float64(minute.WrittenBlocks)
}
