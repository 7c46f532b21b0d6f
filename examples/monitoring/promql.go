package main

import (
	"fmt"
	"strings"

	"github.com/tierstat/tierstat/metrics"
)

// scope is the series that a query reads, and the window of its rates.
type scope struct {
	engines, tiers string // label matchers
	window         string
}

func (s scope) allTiers() scope {
	s.tiers = ""
	return s
}

// wholeRange reads the dashboard's time range as one window.
func (s scope) wholeRange() scope {
	s.window = "$__range"
	return s.allTiers()
}

// selector selects the chosen engines' series of a name.
func (s scope) selector(name string, matchers ...string) string {
	if s.engines != "" {
		matchers = append(matchers, s.engines)
	}
	if len(matchers) == 0 {
		return name
	}
	return fmt.Sprintf("%s{%s}", name, strings.Join(matchers, ", "))
}

// series selects m in the chosen tiers. A suffix selects one of a histogram's parts.
func (s scope) series(m metrics.Metric, suffix string, matchers ...string) string {
	if s.tiers != "" && m.Describe().Tiers != metrics.NoTiers {
		matchers = append(matchers, s.tiers)
	}
	return s.selector(m.String()+suffix, matchers...)
}

func (s scope) value(m metrics.Metric) string { return s.series(m, "") }

func (s scope) rateOf(series string) string { return fmt.Sprintf("rate(%s[%s])", series, s.window) }

func (s scope) rate(m metrics.Metric, matchers ...string) string {
	return s.rateOf(s.series(m, "", matchers...))
}

// peak is the highest value of m in the window, so a restart does not hide what
// was counted before it.
func (s scope) peak(m metrics.Metric, matchers ...string) string {
	return fmt.Sprintf("max_over_time(%s[%s])", s.series(m, "", matchers...), s.window)
}

// reportedRate leaves out the series that have never counted. A counter is
// exported as zero even if the host never makes the call behind it.
func (s scope) reportedRate(m metrics.Metric) string {
	return fmt.Sprintf("(%s and %s > 0)", s.rate(m), s.peak(m))
}

// contentsRate also keeps the zeros of a tier that reports its stores, since
// those are real.
func (s scope) contentsRate(m metrics.Metric) string {
	return fmt.Sprintf("%s or (%s and ignoring (reason) %s > 0)", s.reportedRate(m), s.rate(m), s.peak(metrics.StoredChunks))
}

// histogramRate is the rate of a histogram's "count" or "sum". Like quantile, it
// falls back on the native histogram, because a Prometheus that stores those
// drops the classic series.
func (s scope) histogramRate(m metrics.Metric, part string) string {
	return fmt.Sprintf("%s or histogram_%s(%s)", s.rateOf(s.series(m, "_"+part)), part, s.rate(m))
}

// quantile has no value, where Prometheus would give NaN, if nothing was
// observed. The grouping must keep le.
func (s scope) quantile(q float64, m metrics.Metric, grouping string) string {
	of := func(suffix string) string {
		return fmt.Sprintf("histogram_quantile(%g, %s)", q, sum(grouping, s.rateOf(s.series(m, suffix))))
	}
	return fmt.Sprintf("(%s or %s) >= 0", of("_bucket"), of(""))
}

// pinned is the share of each engine's primary tier that all of its jobs hold.
// A chunk on its way to two tiers counts twice, hence the cap.
func (s scope) pinned() string {
	s = s.allTiers()
	both := s.value(metrics.PrimaryWriteUsage) + " + " + s.value(metrics.PrimaryReadUsage)
	return atMostOne(sum("without (tier)", both))
}

func (s scope) wastedShare(grouping string) string {
	return share(sum(grouping, s.rate(metrics.PromotedChunks, `outcome="wasted"`)), sum(grouping, s.rate(metrics.PromotedChunks)))
}

func sum(grouping, expr string) string { return fmt.Sprintf("sum %s (%s)", grouping, expr) }

func total(expr string) string { return fmt.Sprintf("sum(%s)", expr) }

// quotient has no value, where Prometheus would give NaN, if the divisor is zero.
func quotient(dividend, divisor string) string {
	return fmt.Sprintf("%s / (%s > 0)", dividend, divisor)
}

func share(part, whole string) string { return atMostOne(quotient(part, whole)) }

// shareOfTotal divides each of parts by the sum of whole.
func shareOfTotal(parts, whole string) string {
	return atMostOne(fmt.Sprintf("%s / on () group_left () (%s > 0)", parts, total(whole)))
}

func worst(grouping, expr string) string { return fmt.Sprintf("max %s (%s)", grouping, expr) }

func withLabel(expr, name, value string) string { return relabel(expr, name, value, "", "") }

// relabel sets a label in the series whose label from matches the pattern.
func relabel(expr, name, value, from, pattern string) string {
	return fmt.Sprintf("label_replace(%s, %q, %q, %q, %q)", expr, name, value, from, pattern)
}

// atMostOne caps a share. Prometheus extrapolates each counter on its own, and a
// part may be counted a scrape later than its whole.
func atMostOne(expr string) string { return fmt.Sprintf("clamp_max(%s, 1)", expr) }
