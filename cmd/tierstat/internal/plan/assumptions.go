package plan

import (
	"fmt"
	"math"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/model"
	"github.com/tierstat/tierstat/internal/view"
)

const (
	// notable is the least change in the hit rate that is worth a line.
	notable = 0.02
	// usualRanks is the GPUs of one server, which a large model takes all of.
	usualRanks = 8
)

// assumption is a default that could move the answer, and the flag that changes it.
type assumption struct {
	Flag string `json:"flag"`
	Text string `json:"text"`
}

func (r *result) addAssumptions() {
	for _, a := range []struct {
		flag string
		text func() string
	}{
		{"engines", r.assumeOneEngine},
		{"tp", r.assumeOneRank},
		{"kv-bits", r.assumeBits},
		{"state-every", r.assumeStates},
		{"cache-output", r.assumeNoOutput},
		{"sessions", r.assumeAllSessions},
		{"exclusive", r.assumeCopies},
		{"store-after", r.assumeNoFilter},
	} {
		if text := a.text(); text != "" && !r.options.given[a.flag] {
			r.Assumptions = append(r.Assumptions, assumption{"-" + a.flag, text})
		}
	}
}

// swing returns the most that any hit rate shown would move if blocks took so many times the room.
func (r *result) swing(room float64) (most float64) {
	sizes := make([]int64, 0, len(r.Sizes)+len(r.Tiers))
	for _, s := range r.Sizes {
		sizes = append(sizes, s.Blocks)
	}
	for _, t := range r.Tiers {
		sizes = append(sizes, t.Blocks)
	}
	for _, a := range r.arrangements() {
		for _, blocks := range sizes {
			other := int64(min(float64(blocks)/room, math.MaxInt32))
			most = max(most, math.Abs(r.rate(a.Hits(blocks)-a.Hits(other))))
		}
	}
	return most
}

// otherwise returns how many times the room a token takes in another deployment, or 1
// if there is none such. The note is about what else that deployment changes.
func (r *result) otherwise(change func(*model.Deployment)) (room float64, note string) {
	m := r.options.model
	if m.Checkpoint == nil {
		return 1, ""
	}
	if !r.options.given["state-every"] {
		m.StateEvery = 0
	}
	change(&m.Deployment)
	other, err := m.Checkpoint.Deploy(m.Deployment)
	if err != nil {
		return 1, ""
	} else if other.StateEvery != r.StateEvery {
		note = fmt.Sprintf(" Hits then end every %s.", view.Counted(other.StateEvery, "token"))
	}
	return share(other.TokenBytes, m.TokenBytes), note
}

// ifNotable returns the sentence if a change in the hit rate is worth a line.
func ifNotable(change float64, format string, args ...any) string {
	if change < notable {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func points(change float64) string { return view.Points(change)[1:] }

func (r *result) assumeOneEngine() string {
	return ifNotable(r.Unbounded.HitRate, "One cache serves every request. Engines behind a round-robin router hit far less.")
}

func (r *result) assumeOneRank() string {
	room, note := r.otherwise(func(d *model.Deployment) { d.Ranks = usualRanks })
	swing := r.swing(room)
	return ifNotable(swing, "An engine has one rank. On %d, a token takes %s times the room, which costs up to %s.%s", usualRanks, view.Number(room), points(swing), note)
}

func (r *result) assumeBits() string {
	bits, format := int64(8), "Values have 16 bits. 8 bits gain up to %s.%s"
	if r.Bits == 8 {
		bits, format = 16, "Values have 8 bits, as the checkpoint declares. 16 bits cost up to %s.%s"
	}
	room, note := r.otherwise(func(d *model.Deployment) { d.Bits = bits })
	swing := r.swing(room)
	return ifNotable(swing, format, points(swing), note)
}

func (r *result) assumeStates() string {
	if r.StateEvery == 0 {
		return ""
	}
	source := "as in vLLM"
	if r.options.model.SavesAtStepEnds {
		source = "vLLM's block; for this model vLLM may skip most of them"
	}
	swing := r.swing(share(max(r.options.model.All.Attention, 1), r.TokenBytes))
	return ifNotable(max(swing, r.lostToStates()),
		"State is saved every %s, %s. Fewer states gain up to %s, but shorten hits.", view.Counted(r.StateEvery, "token"), source, points(swing))
}

// lostToStates is the share of the prompt tokens that were reused, but lay after the last saved state.
func (r *result) lostToStates() float64 { return r.rate(r.measured.Repeated - r.measured.Reused) }

func (r *result) assumeNoOutput() string {
	more := share(r.measured.OutputBlocks, r.DistinctBlocks)
	swing := r.swing(1 + more)
	return ifNotable(swing, "Generated text takes no room. It would add %s to the blocks, which costs up to about %s.", view.Percent(more), points(swing))
}

func (r *result) assumeAllSessions() string {
	if r.measured.StartTogether < 2 {
		return ""
	}
	return ifNotable(r.Unbounded.HitRate, "%s start together. Fewer at once need less room and less bandwidth.", view.Counted(r.measured.StartTogether, "session"))
}

func (r *result) assumeCopies() string {
	var largest, total int64
	for _, t := range r.Tiers {
		largest, total = max(largest, t.Blocks), total+t.Blocks
	}
	var gain float64
	for _, a := range r.arrangements() {
		gain = max(gain, r.rate(a.Hits(total)-a.Hits(largest)))
	}
	return ifNotable(gain, "Each tier keeps its own copy of a block. Sizes that add up gain up to %s.", points(gain))
}

func (r *result) assumeNoFilter() string {
	if r.Disk == nil {
		return ""
	}
	return ifNotable(r.Unbounded.HitRate, "The disk takes every new block. Waiting for a second use spares it, and loses that use's hit.")
}
