package plan

import (
	"fmt"
	"math"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// barWidth stands for a hit rate of 100%.
const barWidth = 25

var tierNames = map[string]string{"gpu": "GPU", "ram": "RAM", "disk": "disk"}

// text is the result for people.
func (r *result) text() string {
	var out strings.Builder
	r.writeUnderstanding(&out)
	r.writeSizes(&out)
	r.writeMilestones(&out)
	r.writeTiers(&out)
	return out.String()
}

func (r *result) writeUnderstanding(out *strings.Builder) {
	format := r.Format
	if r.Files > 1 {
		format += fmt.Sprintf(", %d files", r.Files)
	}
	span := "no time span"
	if r.measured.TimeDoubt != nil {
		span = "time span unknown without -time-unit"
	} else if r.SpanSeconds > 0 {
		span = fmt.Sprintf("over %s (timed in %s)", duration(r.SpanSeconds), strings.TrimPrefix(r.measured.TimeUnit.String(), "1"))
	}
	fmt.Fprintf(out, "Trace   %s: %s, %s, %s prompt tokens\n", format, counted(r.Requests, "request"), span, humanize.Comma(r.PromptTokens))
	if r.WithoutIDs > 0 {
		fmt.Fprintf(out, "        %s without ids, counted as uncached\n", counted(r.WithoutIDs, "request"))
	}
	if r.measured.SeveralModels {
		out.WriteString("        for several models, which share the cache but no blocks\n")
	}
	assumed := ""
	if !r.measured.BlockSizeKnown {
		assumed = " (assumed; see -block-tokens)"
	}
	fmt.Fprintf(out, "Blocks  %s each%s, %s distinct\n", counted(r.BlockTokens, "token"), assumed, humanize.Comma(r.DistinctBlocks))
	if r.TokenBytes == 0 {
		out.WriteString("Model   none; give -model or -token-bytes for sizes in GiB\n")
		return
	}
	fmt.Fprintf(out, "Model   %s a token (%s), %s a block\n", counted(r.TokenBytes, "byte"), r.options.model.Layout, bytesText(float64(r.blockBytes())))
}

func (r *result) writeSizes(out *strings.Builder) {
	rows := [][]string{{"blocks", r.ifModel("GiB"), "hit rate", strings.Repeat(" ", barWidth), "tokens saved", r.ifPrefill("GPU time saved")}}
	add := func(blocks, gibibytes string, s savings, filled bool) {
		bar := strings.Repeat("█", int(math.Round(s.HitRate*barWidth)))
		rows = append(rows, []string{blocks, r.ifModel(gibibytes), rate(s.HitRate, filled), fmt.Sprintf("%-*s", barWidth, bar), humanize.Comma(s.CachedTokens), gpuTime(s)})
	}
	for _, s := range r.Sizes {
		add(humanize.Comma(s.Blocks), gibibytes(s.budget), s.savings, s.Filled)
	}
	add("unbounded", "-", r.Unbounded, false)
	writeTable(out, rows)
	out.WriteString("≥ marks a lower bound: the trace was too short to fill that size.\n")
}

func (r *result) writeMilestones(out *strings.Builder) {
	if len(r.Smallest) == 0 {
		out.WriteString("\nNo whole block is asked for twice, so no cache would help.\n")
		return
	}
	out.WriteString("\n")
	for _, m := range r.Smallest {
		size := counted(m.Blocks, "block")
		if r.TokenBytes > 0 {
			size = fmt.Sprintf("%s GiB (%s)", gibibytes(m.Bytes), size)
		}
		fmt.Fprintf(out, "%d%% of the best hit rate takes %s.\n", m.Percent, size)
	}
}

func (r *result) writeTiers(out *strings.Builder) {
	if len(r.Tiers) == 0 {
		return
	}
	rows := [][]string{{"tier", "blocks", r.ifModel("GiB"), "hit rate", "share of hits", "tokens saved", r.ifPrefill("GPU time saved")}}
	for _, t := range r.Tiers {
		rows = append(rows, []string{
			tierNames[t.Name], humanize.Comma(t.Blocks), r.ifModel(gibibytes(t.budget)),
			rate(t.HitRate, t.Filled), rate(t.ShareOfHits, true), humanize.Comma(t.CachedTokens), gpuTime(t.savings),
		})
	}
	writeTable(out, rows)
	out.WriteString("Each tier keeps a copy of every new block, and serves what the tiers above it lack.\n")
	switch d := r.Disk; {
	case d == nil:
	case d.ReadRate == nil:
		fmt.Fprintf(out, "\nThe disk reads %s and writes %s. Its bandwidth is unknown without a model and a time span.\n",
			counted(d.ReadBlocks, "block"), humanize.Comma(d.WrittenBlocks))
	default:
		fmt.Fprintf(out, "\nOn average the disk reads %s/s and writes %s/s, which is %s written a day.\n",
			bytesText(*d.ReadRate), bytesText(*d.WriteRate), bytesText(*d.WrittenPerDay))
	}
}

// writeTable aligns cells to the right, and leaves out those that are empty.
func writeTable(out *strings.Builder, rows [][]string) {
	out.WriteString("\n")
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	for _, row := range rows {
		for _, cell := range row {
			if cell != "" {
				fmt.Fprint(table, cell, "\t")
			}
		}
		fmt.Fprintln(table)
	}
	table.Flush()
}

func (r *result) ifModel(cell string) string {
	if r.TokenBytes == 0 {
		return ""
	}
	return cell
}

func (r *result) ifPrefill(cell string) string {
	if r.options.prefillRate == 0 {
		return ""
	}
	return cell
}

func gpuTime(s savings) string {
	if s.GPUSeconds == nil {
		return ""
	}
	return duration(*s.GPUSeconds)
}

func rate(share float64, exact bool) string {
	if exact {
		return fmt.Sprintf("%.1f%%", 100*share)
	}
	return fmt.Sprintf("≥%.1f%%", 100*share)
}

func counted(count int64, noun string) string {
	return humanize.Comma(count) + " " + english.PluralWord(int(min(count, 2)), noun, "")
}

// number rounds to three digits, but keeps all that stand before the point.
func number(value float64) string {
	if value <= 0 {
		return "0"
	}
	scale := math.Pow10(max(2-int(math.Floor(math.Log10(value))), 0))
	return humanize.Commaf(math.Round(value*scale) / scale)
}

func gibibytes(bytes int64) string { return number(float64(bytes) / humanize.GiByte) }

// bytesText keeps three digits, where humanize.IBytes would keep two.
func bytesText(bytes float64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB"}
	for ; bytes >= 1024 && len(units) > 1; units = units[1:] {
		bytes /= 1024
	}
	return number(bytes) + " " + units[0]
}

func duration(seconds float64) string {
	switch {
	case seconds >= 100*time.Minute.Seconds():
		return number(seconds/time.Hour.Seconds()) + " h"
	case seconds >= 100:
		return number(seconds/time.Minute.Seconds()) + " min"
	}
	return number(seconds) + " s"
}
