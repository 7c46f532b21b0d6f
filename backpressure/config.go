package backpressure

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

// Policy says whether a high average is reason enough to drop a store.
type Policy uint8

const (
	// DropShare leaves a working tier to the rules of pinned RAM. The average only
	// paces the trial stores of a failing one.
	DropShare Policy = iota
	// DropAll also drops every store while the average is under pressure, however
	// little is pinned, unless the tier is idle and its last store succeeded.
	DropAll
)

// Config holds the figures of an [EMA]. A zero field takes its default, so the
// zero Config gives [Local]. The defaults are safe on any tier.
//
// The fields up to RampSamples shape vLLM's moving average of store latency, which is
// timed from submission to completion. The cap is ours: it keeps one very long store
// from prolonging the pressure.
type Config struct {
	// High is the latency, in seconds per MiB, that a healthy tier stays below. The
	// average is under pressure once it is above this. The default is 0.010.
	High float64
	// Low is the average below which pressure ends. The default is High / 5.
	Low float64
	// Policy is what pressure does. The default is DropShare.
	Policy Policy

	// Warmup is the number of samples whose mean seeds the average. The default
	// is 10.
	Warmup int
	// Alpha is the weight of each later sample, at most 1. The default is 0.15.
	Alpha float64
	// HalfLife is how fast the average decays under pressure, and so how soon a
	// failing tier is tried again. The default is 2 s.
	HalfLife time.Duration
	// CapFactor times High is the most that the average can be. The default is 8.
	CapFactor float64
	// DropAllFactor times High is the average above which a failing tier gets no
	// trial store. The default is 3.
	DropAllFactor float64

	// Failures is the number of failures in a row after which a tier gets only
	// trial stores. The default is 3.
	Failures int
	// FailureFactor times High is what they raise the average to. The default is 4.
	FailureFactor float64

	// Ramp is how long DropAll drops every second store after pressure. The default
	// is 1 s.
	Ramp time.Duration
	// RampSamples is the number of samples in a row that end the ramp after
	// pressure early, if each leaves the average below Low. The default is 10.
	RampSamples int

	// MinStall is how long a tier may have work and finish none before its backlog
	// is held at 10% of the primary tier. The default is 1 s.
	MinStall time.Duration
	// MaxProbeInterval is the longest pause between the probes of a hung tier, unless
	// MinStall is longer. The default is 8 s.
	MaxProbeInterval time.Duration
	// Parallelism is the number of stores that the tier can work on at once. A smaller
	// backlog is admitted until it pins half of the primary tier. The default is 8.
	Parallelism int
}

func (c Config) withDefaults() Config {
	c.High = cmp.Or(c.High, 0.010)
	c.Low = cmp.Or(c.Low, c.High/5)
	c.Warmup = cmp.Or(c.Warmup, 10)
	c.Alpha = cmp.Or(c.Alpha, 0.15)
	c.HalfLife = cmp.Or(c.HalfLife, 2*time.Second)
	c.CapFactor = cmp.Or(c.CapFactor, 8)
	c.DropAllFactor = cmp.Or(c.DropAllFactor, 3)
	c.Failures = cmp.Or(c.Failures, 3)
	c.FailureFactor = cmp.Or(c.FailureFactor, 4)
	c.Ramp = cmp.Or(c.Ramp, time.Second)
	c.RampSamples = cmp.Or(c.RampSamples, 10)
	c.MinStall = cmp.Or(c.MinStall, time.Second)
	c.MaxProbeInterval = cmp.Or(c.MaxProbeInterval, 8*time.Second)
	c.Parallelism = cmp.Or(c.Parallelism, 8)
	return c
}

// validate states each rule as what must hold, so that NaN breaks it.
func (c Config) validate() error {
	const factor = "above 1 and at most CapFactor"
	return cmp.Or(
		check("High", c.High, c.High > 0 && c.High <= math.MaxFloat32, "positive and finite"),
		check("Low", c.Low, c.Low > 0 && c.Low <= c.High, "positive and at most High"),
		check("Policy", c.Policy, c.Policy <= DropAll, "DropShare or DropAll"),
		check("Warmup", c.Warmup, c.Warmup > 0, "positive"),
		check("Alpha", c.Alpha, c.Alpha > 0 && c.Alpha <= 1, "positive and at most 1"),
		check("HalfLife", c.HalfLife, c.HalfLife > 0, "positive"),
		check("CapFactor", c.CapFactor, c.CapFactor > 1 && c.CapFactor <= math.MaxFloat32, "above 1 and finite"),
		check("DropAllFactor", c.DropAllFactor, c.DropAllFactor > 1 && c.DropAllFactor <= c.CapFactor, factor),
		check("Failures", c.Failures, c.Failures > 0, "positive"),
		check("FailureFactor", c.FailureFactor, c.FailureFactor > 1 && c.FailureFactor <= c.CapFactor, factor),
		check("Ramp", c.Ramp, c.Ramp > 0, "positive"),
		check("RampSamples", c.RampSamples, c.RampSamples > 0, "positive"),
		check("MinStall", c.MinStall, c.MinStall > 0, "positive"),
		check("MaxProbeInterval", c.MaxProbeInterval, c.MaxProbeInterval > 0, "positive"),
		check("Parallelism", c.Parallelism, c.Parallelism > 0, "positive"),
	)
}

func check[T any](field string, value T, holds bool, want string) error {
	if holds {
		return nil
	}
	return fmt.Errorf("backpressure: %s is %v, must be %s", field, value, want)
}
