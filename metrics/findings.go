package metrics

import (
	"cmp"
	"slices"
	"strings"
)

// Finding is a change that would raise the hit rate.
type Finding struct {
	// Remedy is one of routing, space, admission, slow-tier, failing-tier, ttl and resets.
	Remedy string
	// Gain is about how much it would add to the hit rate, from 0 to 1.
	Gain float64
	// Text says what was seen, what to change, and what that would buy.
	Text string
}

const (
	routing     = "routing"
	space       = "space"
	admission   = "admission"
	slowTier    = "slow-tier"
	failingTier = "failing-tier"
	ttl         = "ttl"
	resets      = "resets"
)

var everyRemedy = []string{routing, space, admission, slowTier, failingTier, ttl, resets}

const (
	// With fewer computed chunks than this, a single request can decide the shares.
	enoughToAdvise = 100
	// A smaller gain than this is within the error of the estimates.
	worthAdvising = 0.01
)

// A lead is a finding before it is put into words.
type lead struct {
	remedy string
	tier   string // the label of the tier to change, if there is one
	// chunks is the computed chunks that point to it. gain is a share of the requested ones.
	chunks, gain float64
	// seen finishes "About 12% of the computed chunks …", and change is what would add the gain.
	seen, change string
	// bound says how sure the gain is: "about", "at least" or "up to".
	bound string
}

// Findings returns what would raise the hit rate, the largest gain first. It leaves
// out gains under one point, and those that a doubt undermines. The gains of two
// findings can overlap, so they do not add up.
func (s Snapshot) Findings() []Finding {
	e := s.evidence()
	var findings []Finding
	for _, l := range e.leads() {
		findings = append(findings, Finding{l.remedy, e.inTokens(l.gain), strings.TrimSpace(e.sentence(l) + " " + s.engineSetting(l.remedy, l.tier))})
	}
	return findings
}

func (e evidence) leads() []lead {
	if e.computed < enoughToAdvise {
		return nil
	}
	failed := e.failedChecks()
	leads := slices.DeleteFunc(append(e.losses(), e.routing(), e.space()), func(l lead) bool {
		return e.inTokens(l.gain) < worthAdvising || slices.ContainsFunc(failed, func(c check) bool { return slices.Contains(c.undermines, l.remedy) })
	})
	slices.SortStableFunc(leads, func(a, b lead) int { return cmp.Compare(b.gain, a.gain) })
	return leads
}
