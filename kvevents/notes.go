package kvevents

import (
	"fmt"
	"strings"

	"github.com/tierstat/tierstat/internal/view"
	"github.com/tierstat/tierstat/kvevents/internal/mirror"
)

// Notes returns sentences that say how to read the figures of [Observer.Stats], and what events cannot show.
func (o *Observer) Notes() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.notes()
}

// String prints the notes, and then the table of [Observer.Stats].
func (o *Observer) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.Join(append(o.notes(), "", o.stats().String()), "\n")
}

func (o *Observer) notes() (notes []string) {
	say := func(format string, values ...any) { notes = append(notes, fmt.Sprintf(format, values...)) }
	a, m := o.account, o.mirror
	if o.batches == 0 {
		return nil
	}
	if !o.hasBlocks() {
		say("The engine has announced no block yet. If it is serving: SGLang's HiCache announces blocks only from version 0.5.11 on.")
	}
	if a.lacked > 0 && a.blockTokens > 0 {
		notes = append(notes, o.loadNotes()...)
	}
	// These stay in the totals after the doubt that they came with has cleared.
	if unknown := a.lacked - min(a.lacked, a.computed+a.allLoaded()); unknown > a.lacked/100 {
		say("Events do not show whether %s of those blocks were loaded or computed, so totals and gains that come from events may be low.",
			view.Percent(float64(unknown)/float64(a.lacked)))
	}
	if m.Hybrid {
		kind := "its first"
		if m.FullAttention {
			kind = "a full-attention"
		}
		say("The model is hybrid. Only KV cache group %d, %s group, is counted; the others need space too.", m.Group, kind)
	}
	for i := range m.Tiers() {
		t := &m.Tiers()[i]
		switch state, _ := m.State(t); {
		case !t.Seen && a.loaded[i] > 0:
			say("%+q sends no events. It is credited with the blocks that entered RAM without coming from the GPU.", label(t))
		case t.Seen && state == mirror.Incomplete:
			say("The figures are incomplete until %+q has turned over: it may hold blocks whose events were not seen.", label(t))
		case state == mirror.AfterReset:
			say("The figures are incomplete until events show whether %+q survived the engine's reset.", label(t))
		}
	}
	return notes
}

func (o *Observer) loadNotes() []string {
	a := o.account
	lacked := fmt.Sprintf("The GPU lacked %s of %s", view.Counted(a.lacked, "block"), view.Counted(a.blockTokens, "token"))
	loaded := fmt.Sprintf("%s, and %s of them were loaded from a lower tier", lacked, view.Percent(float64(a.allLoaded())/float64(a.lacked)))
	switch {
	case o.served.known():
		return []string{"Tokens are the engine's own counts, and the curve's shares are of prompt tokens. " + lacked + "; below, a chunk is a block."}
	case !o.offloads():
		loaded = lacked + ", and no lower tier has announced any. What a connector that sends no events loads, or a decode node receives, looks computed."
	default:
		loaded += ", as inferred from events."
	}
	return []string{loaded, "Below, a chunk is a block, and the curve's shares are of those blocks too: events do not show hits on the GPU."}
}
