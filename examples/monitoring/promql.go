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

// series selects m, or with a suffix one of a histogram's parts.
func (s scope) series(m metrics.Metric, suffix string, matchers ...string) string {
	if s.engines != "" {
		matchers = append(matchers, s.engines)
	}
	if s.tiers != "" && m.Describe().Tiers != metrics.NoTiers {
		matchers = append(matchers, s.tiers)
	}
	if len(matchers) == 0 {
		return m.String() + suffix
	}
	return fmt.Sprintf("%s%s{%s}", m, suffix, strings.Join(matchers, ", "))
}

func (s scope) value(m metrics.Metric) string { return s.series(m, "") }

func (s scope) rateOf(series string) string { return fmt.Sprintf("rate(%s[%s])", series, s.window) }

func (s scope) rate(m metrics.Metric, matchers ...string) string {
	return s.rateOf(s.series(m, "", matchers...))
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

// atMostOne caps a share, because a window can hold an event's part and not its
// whole, and Prometheus extrapolates each counter on its own.
func atMostOne(expr string) string { return fmt.Sprintf("clamp_max(%s, 1)", expr) }
