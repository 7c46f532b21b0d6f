// Package compare prints two runs side by side.
package compare

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/tierstat/tierstat/bench/internal/display"
	"github.com/tierstat/tierstat/bench/internal/measure"
	"github.com/tierstat/tierstat/bench/internal/results"
)

// line is one figure of one run.
type line struct {
	section, name string
	value         float64
	format        func(float64) string
	// share marks a figure whose change is in percentage points.
	share bool
}

// Print writes the figures of a and b with the change from a to b, and then the
// settings in which they differ.
func Print(w io.Writer, a, b results.Stored) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	row := func(name, a, b, change string) {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", display.Text(name), display.Text(a), display.Text(b), change)
	}
	heading := func(title string) {
		row("", "", "", "")
		row(title, "", "", "")
	}
	row("", "A", "B", "change")
	row("name", a.Summary.TestName, b.Summary.TestName, "")
	row("tag", a.Summary.Tag, b.Summary.Tag, "")
	row("started", a.Summary.Timestamp, b.Summary.Timestamp, "")
	row("state", string(a.Status.State), string(b.Status.State), "")

	section := ""
	for _, p := range pair(linesOf(a), linesOf(b)) {
		if p.section != section {
			section = p.section
			heading(section)
		}
		row("  "+p.name, display.Optional(p.a, p.format), display.Optional(p.b, p.format), p.change())
	}

	settingsA, settingsB := settingsOf(a), settingsOf(b)
	either := maps.Clone(settingsA)
	maps.Copy(either, settingsB)
	maps.DeleteFunc(either, func(name, _ string) bool { return settingsA[name] == settingsB[name] })
	if len(either) > 0 {
		heading("settings that differ")
	}
	for _, name := range slices.Sorted(maps.Keys(either)) {
		row("  "+name, cmp.Or(settingsA[name], display.Unknown), cmp.Or(settingsB[name], display.Unknown), "")
	}

	if err := table.Flush(); err != nil {
		return err
	}
	for padded := range strings.Lines(text.String()) {
		if _, err := fmt.Fprintln(w, strings.TrimRight(padded, " \n")); err != nil {
			return err
		}
	}
	return nil
}

func linesOf(run results.Stored) []line {
	var lines []line
	var section string
	add := func(name string, value float64, format func(float64) string) {
		lines = append(lines, line{section: section, name: name, value: value, format: format})
	}
	addShare := func(name string, value *float64) {
		if value != nil {
			lines = append(lines, line{section, name, *value, display.Percent, true})
		}
	}

	section = "throughput"
	total := run.Summary.Measurements
	add("seconds", total.DurationSeconds, display.Number)
	add("requests/s", total.Rate, display.Number)
	add("requests/s per core", total.RatePerCore, display.Number)
	for _, operation := range run.Operations {
		section = operation.Metric
		s := operation.Measurements
		add("count", float64(s.Requests), display.Number)
		if section == measure.Request {
			add("failures", float64(s.Failures), display.Number)
		}
		if s.Requests == 0 {
			continue
		}
		add("p50", s.P50, display.Latency)
		add("p99", s.P99, display.Latency)
		if section == measure.Request {
			add("p99.9", s.P999, display.Latency)
			add("p99.99", s.P9999, display.Latency)
			add("max", s.Max, display.Latency)
		}
	}

	section = "cache"
	figures, _ := run.Server.Best()
	addShare("hit rate", figures.HitRate)
	for i, tier := range figures.Tiers {
		section = "tier " + tier.Label
		add("hits", tier.Hits, display.Number)
		addShare("share of requested", tier.HitShare)
		if i > 0 {
			add("read", tier.ReadBytes, display.Bytes)
			add("written", tier.WriteBytes, display.Bytes)
			add("failed jobs", tier.PromotionFailures+tier.CascadeFailures, display.Number)
			add("stores dropped", tier.StoresDropped, display.Number)
		}
	}
	return lines
}

func settingsOf(run results.Stored) map[string]string {
	h := run.Summary.Hardware
	settings := map[string]string{
		"processor": h.CPUModel, "cores": strconv.Itoa(h.Cores), "system": h.OS + "/" + h.Arch, "Go": h.GoVersion,
	}
	for name, value := range run.Summary.Config {
		if name != "name" && name != "tag" && name != "dest" {
			settings["-"+name] = value
		}
	}
	return settings
}

// pairing is a figure with its value in each run that has it.
type pairing struct {
	line
	a, b *float64
}

// pair keeps a's order, and puts a line that only b has after its neighbour.
func pair(a, b []line) []pairing {
	var pairs []pairing
	for _, l := range a {
		pairs = append(pairs, pairing{line: l, a: &l.value})
	}
	next := 0
	for _, l := range b {
		at := slices.IndexFunc(pairs, func(p pairing) bool { return p.section == l.section && p.name == l.name })
		if at < 0 {
			// A new section does not split the one before it.
			for at = next; at > 0 && at < len(pairs) && pairs[at-1].section != l.section && pairs[at].section == pairs[at-1].section; {
				at++
			}
			pairs = slices.Insert(pairs, at, pairing{line: l})
		}
		pairs[at].b, next = &l.value, at+1
	}
	return pairs
}

func (p pairing) change() string {
	switch {
	case p.a == nil || p.b == nil:
		return ""
	case *p.a == *p.b:
		return "same"
	case p.share:
		return fmt.Sprintf("%+.1f points", 100*(*p.b-*p.a))
	case *p.a == 0:
		return "from zero"
	case *p.b >= 10**p.a:
		return "×" + display.Number(*p.b / *p.a)
	}
	return fmt.Sprintf("%+.1f%%", 100*(*p.b / *p.a - 1))
}
