package main

import (
	"errors"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/report"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
	"github.com/tierstat/tierstat/internal/view"
)

// threshold is a limit on one figure of a run. It is also the flag that sets it.
type threshold struct {
	flag, usage, figure string
	atLeast             bool
	parse               func(string) (float64, error)
	format              func(float64) string
	// measure returns nil if the figure is unknown.
	measure func(*results.Run) *float64

	given string
	limit float64
}

type thresholds []*threshold

func registerThresholds(flags *flag.FlagSet) thresholds {
	all := thresholds{{
		flag: "max-failure-rate", usage: "more than this `share` of requests fail, such as 0.1%", figure: "failure rate",
		parse: parseShare, format: exactPercent,
		measure: ofRequests(func(s load.Stats) float64 { return float64(s.Failures) / float64(s.Requests) }),
	}, {
		flag: "max-p99", usage: "the p99 latency is above this `duration`", figure: "p99",
		parse: parseMilliseconds, format: report.Latency,
		measure: ofRequests(func(s load.Stats) float64 { return s.P99 }),
	}, {
		flag: "min-hit-rate", usage: "the hit rate is unknown or below this `share`, such as 80%", figure: "hit rate", atLeast: true,
		parse: parseShare, format: exactPercent,
		measure: func(run *results.Run) *float64 {
			if figures, _ := run.Server.Best(); !figures.Incomplete {
				return figures.HitRate
			}
			return nil // the missing part could have had any rate
		},
	}}
	for _, t := range all {
		flags.Var(t, t.flag, fmt.Sprintf("exit with %d if %s", exitThreshold, t.usage))
	}
	return all
}

func (t *threshold) String() string { return t.given }

func (t *threshold) Set(text string) (err error) {
	t.given = strings.TrimSpace(text)
	t.limit, err = t.parse(t.given)
	return err
}

// judge returns a verdict for each threshold that was given.
func (all thresholds) judge(run *results.Run) (verdicts []results.Verdict) {
	for _, t := range all {
		if t.given == "" {
			continue
		}
		v, value, outcome := results.Verdict{Flag: t.flag, Limit: t.limit, Measured: t.measure(run)}, "unknown", "missed"
		if v.Measured != nil {
			value, v.Passed = t.format(*v.Measured), *v.Measured == t.limit || (*v.Measured > t.limit) == t.atLeast
		}
		if v.Passed {
			outcome = "met"
		}
		v.Text = fmt.Sprintf("-%s %s %s: the %s is %s", t.flag, t.given, outcome, t.figure, value)
		verdicts = append(verdicts, v)
	}
	return verdicts
}

func ofRequests(figure func(load.Stats) float64) func(*results.Run) *float64 {
	return func(run *results.Run) *float64 {
		if run.Measured.Total.Requests == 0 {
			return nil
		}
		return new(figure(run.Measured.Total))
	}
}

// parseShare refuses a bare 1, which could mean all or 1%.
func parseShare(text string) (float64, error) {
	number, percent := strings.CutSuffix(text, "%")
	if percent {
		number += "e-2" // a division would round twice, and 0.7% would not equal 7 in 1,000
	}
	share, err := strconv.ParseFloat(number, 64)
	if valid := share >= 0 && (share < 1 || share == 1 && percent); err != nil || !valid {
		return 0, errors.New("want a percentage such as 80%, or a fraction below 1 such as 0.8")
	}
	return share, nil
}

func parseMilliseconds(text string) (float64, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, errors.New("want a positive duration such as 50ms")
	}
	return load.Milliseconds(d), nil
}

// exactPercent keeps a small share, such as one failure in a million, from reading as zero.
func exactPercent(share float64) string { return view.Number(100*share) + "%" }
