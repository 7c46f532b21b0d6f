package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
)

// figure is one figure of one run.
type figure struct {
	section, name string
	value         float64
	format        func(float64) string
	// share marks a figure whose change is in percentage points.
	share bool
}

// Compare writes the figures of a and b with the change from a to b, and then the
// settings in which they differ.
func Compare(w io.Writer, a, b results.Stored) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	row := func(name, a, b, change string) {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", Text(name), Text(a), Text(b), change)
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
	for _, p := range pair(figuresOf(a), figuresOf(b)) {
		if p.section != section {
			section = p.section
			heading(section)
		}
		row("  "+p.name, Optional(p.a, p.format), Optional(p.b, p.format), p.change())
	}

	settingsA, settingsB := settingsOf(a), settingsOf(b)
	either := maps.Clone(settingsA)
	maps.Copy(either, settingsB)
	maps.DeleteFunc(either, func(name, _ string) bool { return settingsA[name] == settingsB[name] })
	if len(either) > 0 {
		heading("settings that differ")
	}
	for _, name := range slices.Sorted(maps.Keys(either)) {
		row("  "+name, cmp.Or(settingsA[name], Unknown), cmp.Or(settingsB[name], Unknown), "")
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

func figuresOf(run results.Stored) []figure {
	var all []figure
	var section string
	add := func(name string, value float64, format func(float64) string) {
		all = append(all, figure{section: section, name: name, value: value, format: format})
	}
	addShare := func(name string, value *float64) {
		if value != nil {
			all = append(all, figure{section, name, *value, Percent, true})
		}
	}

	section = "throughput"
	total := run.Summary.Measurements
	add("seconds", total.DurationSeconds, Number)
	add("requests/s", total.Rate, Number)
	add("requests/s per core", total.RatePerCore, Number)
	for _, operation := range run.Operations {
		section = operation.Metric
		s := operation.Measurements
		add("count", float64(s.Requests), Number)
		if section == load.Request {
			add("failures", float64(s.Failures), Number)
		}
		if s.Requests == 0 {
			continue
		}
		add("p50", s.P50, Latency)
		add("p99", s.P99, Latency)
		if section == load.Request {
			add("p99.9", s.P999, Latency)
			add("p99.99", s.P9999, Latency)
			add("max", s.Max, Latency)
		}
	}

	section = "cache"
	figures, _ := run.Server.Best()
	addShare("hit rate", figures.HitRate)
	for i, tier := range figures.Tiers {
		section = "tier " + tier.Label
		add("hits", tier.Hits, Number)
		addShare("share of requested", tier.HitShare)
		if i > 0 {
			add("read", tier.ReadBytes, Bytes)
			add("written", tier.WriteBytes, Bytes)
			add("failed jobs", tier.PromotionFailures+tier.CascadeFailures, Number)
			add("stores dropped", tier.StoresDropped, Number)
		}
	}
	return all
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
	figure
	a, b *float64
}

// pair keeps a's order, and puts a figure that only b has after its neighbour.
func pair(a, b []figure) []pairing {
	var pairs []pairing
	for _, l := range a {
		pairs = append(pairs, pairing{figure: l, a: &l.value})
	}
	next := 0
	for _, l := range b {
		at := slices.IndexFunc(pairs, func(p pairing) bool { return p.section == l.section && p.name == l.name })
		if at < 0 {
			// A new section does not split the one before it.
			for at = next; at > 0 && at < len(pairs) && pairs[at-1].section != l.section && pairs[at].section == pairs[at-1].section; {
				at++
			}
			pairs = slices.Insert(pairs, at, pairing{figure: l})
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
		return "×" + Number(*p.b / *p.a)
	}
	return fmt.Sprintf("%+.1f%%", 100*(*p.b / *p.a - 1))
}
