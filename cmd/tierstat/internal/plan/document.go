package plan

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tierstat/tierstat/internal/view"
)

// document is the result for people.
func (r *result) document() (d view.Document) {
	d.Add(r.understood(), r.assumed(), r.sizesTable())
	d.Add(r.milestoneSentences()...)
	d.Add(r.reuseTable(), r.tiersTable(), r.diskTable())
	return d
}

// addLine adds a named line of prose to a table, unless it is empty.
func addLine(t *view.Table, name, text string) {
	if text != "" {
		t.Rows = append(t.Rows, view.Row{Cells: []view.Cell{{Text: name}, {Text: text, Prose: true}}})
	}
}

func (r *result) understood() view.Table {
	t := view.Table{Title: "What was understood"}
	m, format, span := r.measured, r.Format, "no time span"
	if r.Files > 1 {
		format += ", " + view.Counted(r.Files, "file")
	}
	if m.TimeDoubt != nil {
		span = "time span in doubt"
	} else if r.SpanSeconds > 0 {
		span = fmt.Sprintf("over %s (timed in %s)", view.Duration(r.SpanSeconds), strings.TrimPrefix(m.TimeUnit.String(), "1"))
	}
	addLine(&t, "Trace", fmt.Sprintf("%s: %s, %s, %s", format, view.Counted(r.Requests, "request"), span, view.Counted(r.PromptTokens, "prompt token")))
	if r.WithoutIDs > 0 {
		addLine(&t, "", view.Counted(r.WithoutIDs, "request")+" without ids, counted as uncached")
	}
	if m.SeveralModels {
		addLine(&t, "", "for several models, which share the cache but no blocks")
	}
	assumed := ""
	if !m.BlockSizeKnown {
		assumed = " (assumed; see -block-tokens)"
	}
	addLine(&t, "Blocks", fmt.Sprintf("%s each%s, %s distinct", view.Counted(r.BlockTokens, "token"), assumed, view.Count(r.DistinctBlocks)))
	addLine(&t, "Model", r.modelText())
	addLine(&t, "Layers", r.options.model.Layout)
	addLine(&t, "State", r.stateText())
	if f := m.Fleet; f != nil {
		addLine(&t, "Fleet", fmt.Sprintf("%s, each of the size shown. Prefix-aware routing gives the busiest %s of its share",
			view.Counted(r.Fleet.Engines, "engine"), view.Percent(f.Busiest)))
	}
	return t
}

func (r *result) modelText() string {
	if r.TokenBytes == 0 {
		return "none; give -model or -token-bytes for sizes in GiB"
	}
	source := "from -token-bytes"
	if m := r.options.model; m.Checkpoint != nil {
		source = fmt.Sprintf("%d bits, %s", m.Bits, view.Counted(m.Ranks, "rank"))
	}
	return fmt.Sprintf("%s a token (%s), %s a block", view.Counted(r.TokenBytes, "byte"), source, view.Bytes(float64(r.blockBytes())))
}

func (r *result) stateText() string {
	if r.StateEvery == 0 {
		return ""
	}
	text := "saved every " + view.Counted(r.StateEvery, "token")
	if all := r.options.model.All; all.State > 0 {
		text = fmt.Sprintf("%s, %s, is %s of a token's bytes", view.Bytes(float64(all.State)), text, view.Percent(1-share(all.Attention, r.TokenBytes)))
	}
	return fmt.Sprintf("%s. Hits end at a state, which costs %s", text, points(r.lostToStates()))
}

func (r *result) assumed() view.Table {
	t := view.Table{Title: "Assumptions that could move the answer", Header: []view.Cell{{Text: "Without"}, {Text: "it is assumed that:", Prose: true}}}
	for _, a := range r.Assumptions {
		addLine(&t, a.Flag, a.Text)
	}
	return t
}

// hitsTable starts a table of hit rates by arrangement, after some leading columns.
func (r *result) hitsTable(title string, leading ...string) view.Table {
	header := slices.Concat(leading, []string{"blocks", "GiB"})
	for _, a := range r.arrangements() {
		header = append(header, a.name)
	}
	return view.Table{Title: title, Right: true, Header: view.Cells(append(header, "tokens saved", "GPU time saved"+r.inFleet(", prefix-aware"))...)}
}

// hitCells returns the rest of a row of such a table. Only one cache alone has room for a bar.
func (r *result) hitCells(hits func(arrangement) (tokens int64, filled bool)) (cells []view.Cell) {
	for _, a := range r.arrangements() {
		tokens, filled := hits(a)
		cells = append(cells, view.Cell{Text: view.AtLeast(!filled, view.Percent(r.rate(tokens)))})
	}
	tokens, _ := hits(arrangement{Outcome: r.main()})
	saved := view.Cells("", view.Optional(r.savingsOf(tokens).GPUSeconds, view.Duration))
	if r.Fleet == nil {
		cells[0].Bar, saved[0].Text = r.rate(tokens), view.Count(tokens)
	}
	return append(cells, saved...)
}

func (r *result) gibibytes(s space) string {
	return view.When(r.TokenBytes > 0, view.Number(float64(s.budget)/(1<<30)))
}

func (r *result) sizesTable() view.Table {
	t := r.hitsTable("Hit rate by size")
	add := func(blocks int64, cells ...string) {
		hits := r.hitCells(func(a arrangement) (int64, bool) { return a.Hits(blocks), blocks <= a.Room() })
		t.Rows = append(t.Rows, view.Row{Cells: append(view.Cells(cells...), hits...)})
	}
	for _, s := range r.Sizes {
		add(s.Blocks, view.Count(s.Blocks), r.gibibytes(s.space))
	}
	add(math.MaxInt64, "unbounded", view.Unknown)
	t.Note = "≥ marks a lower bound: the trace was too short to fill that size."
	if after := r.options.deployment.StoreAfter; after > 1 && len(r.Tiers) == 0 {
		t.Note += fmt.Sprintf(" A block is stored from use %d on.", after)
	}
	return t
}

func (r *result) milestoneSentences() (sentences []view.Block) {
	for _, m := range r.milestones(r.main()) {
		size := view.Counted(m.Blocks, "block")
		if r.TokenBytes > 0 {
			size = fmt.Sprintf("%s GiB (%s)", r.gibibytes(m.space), size)
		}
		text := fmt.Sprintf("%d%% of the best %shit rate takes %s%s.", m.Percent, r.inFleet("prefix-aware "), size, r.inFleet(" an engine"))
		sentences = append(sentences, view.Sentence{Text: text})
	}
	switch {
	case r.measured.Repeated == 0:
		return []view.Block{view.Sentence{Text: "No whole block is asked for twice, so no cache would help."}}
	case len(sentences) == 0:
		return []view.Block{view.Sentence{Text: "Blocks are asked for again, but no size of this deployment would hit them."}}
	}
	return sentences
}

func (r *result) reuseTable() view.Block {
	if len(r.ReuseWithin) == 0 {
		return view.Sentence{Text: "Reuse by age is unknown: it needs timestamps that are in order and not in doubt."}
	}
	t := view.Table{
		Title: "Reuse by age", Right: true, Header: view.Cells("time to live", "hit rate", "share of all reuse"),
		Note: "These are for one cache that never fills. A use renews a block's life.",
	}
	for _, within := range r.ReuseWithin {
		rate := r.rate(within.CachedTokens)
		t.Rows = append(t.Rows, view.Row{Cells: []view.Cell{
			{Text: view.Duration(within.Seconds)},
			{Text: view.AtLeast(within.Seconds > r.SpanSeconds, view.Percent(rate)), Bar: rate},
			{Text: view.When(r.measured.Reused > 0, view.Percent(share(within.CachedTokens, r.measured.Reused)))},
		}})
	}
	return t
}

func (r *result) tiersTable() view.Table {
	t := r.hitsTable("Hit rate by tier", "tier")
	t.Header = append(t.Header, view.Cell{Text: "share of hits"})
	for i, tier := range r.Tiers {
		t.Rows = append(t.Rows, view.Row{Cells: slices.Concat(
			view.Cells(r.options.tiers[i].title, view.Count(tier.Blocks), r.gibibytes(tier.space)),
			r.hitCells(func(a arrangement) (int64, bool) { return a.Tiers[i], a.Filled(i) }),
			view.Cells(view.When(r.Fleet == nil, view.Percent(tier.ShareOfHits))),
		)})
	}
	if bottom := len(r.Tiers) - 1; bottom > 0 {
		total := r.hitCells(func(a arrangement) (int64, bool) { return sum(a.Tiers), a.Filled(bottom) })
		t.Rows = append(t.Rows, view.Row{Cells: append(view.Cells("all", "", ""), total...), Marked: true})
	}
	t.Note = "Each tier keeps a copy of every new block, and serves what the tiers above it lack."
	if r.options.deployment.Exclusive {
		t.Note = "Each tier takes what the one above it evicts."
	}
	if after := r.options.deployment.StoreAfter; after > 1 {
		t.Note += fmt.Sprintf(" But the bottom one keeps a copy of a block from use %d on.", after)
	}
	return t
}

func (r *result) diskTable() view.Table {
	t := view.Table{Title: "Disk traffic", Right: true}
	if r.Disk == nil {
		return t
	}
	rate := func(bytes *float64) string { return view.Bytes(*bytes) + "/s" }
	for _, a := range r.arrangements() {
		name, d := view.When(r.Fleet != nil, a.name), r.trafficOf(a.Outcome)
		if d.ReadRate == nil {
			t.Header = view.Cells("all disks", "blocks read from disk", "blocks written")
			t.Note = "Bandwidth is unknown without a model and a time span."
			t.Add(name, view.Count(d.ReadBlocks), view.Count(d.WrittenBlocks))
			continue
		}
		size := float64(r.Tiers[len(r.Tiers)-1].budget) * float64(max(r.options.deployment.Engines, 1))
		t.Header = view.Cells("all disks", "disk reads", "busiest minute", "disk writes", "busiest minute", "written a day", "times its size")
		t.Add(name, rate(d.ReadRate), rate(d.PeakReadRate), rate(d.WriteRate), rate(d.PeakWriteRate), view.Bytes(*d.WrittenPerDay), view.Number(*d.WrittenPerDay/size))
	}
	return t
}
