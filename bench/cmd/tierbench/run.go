package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/harvest"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/target"
	"github.com/tierstat/tierstat/examples/kvcache"
	"github.com/tierstat/tierstat/examples/workload"
	"github.com/tierstat/tierstat/internal/view"
)

// destTimeout is how long a bucket gets, retries included, for one step.
const destTimeout = 30 * time.Second

// drawing makes a run's report.
type drawing func(*results.Run) []byte

// loadRun is one run, from its flags to its published files.
type loadRun struct {
	options    *options
	interrupts interrupts
	journal    *journal
	run        results.Run
	draw       drawing

	source workload.Source
	trace  *load.Trace // nil for a generated workload
	folder *results.Folder
	files  map[string][]byte
	// spare is a local folder that holds the files until they are published.
	spare    string
	exporter *target.Exporter
	target   interface {
		load.Target
		harvest.Source
		io.Closer
	}
	faults        faultLog
	prometheus    *harvest.Prometheus
	prometheusErr error
}

// execute does a run. Once the load has begun, it always goes on to publish.
func execute(o *options, signals interrupts, draw drawing, stdout io.Writer, log *journal) (code int, err error) {
	s := &loadRun{options: o, interrupts: signals, draw: draw, journal: log, files: map[string][]byte{}}
	defer s.close()
	s.introduce()
	if err := s.prepare(); err != nil {
		if signals.stop.Err() != nil {
			return exitInterrupted, err
		}
		return exitFailed, err
	}
	failure := s.measure()
	s.keepMeasurements()
	s.askPrometheus()
	if figures, _ := s.run.Server.Best(); figures.Restarts != nil && *figures.Restarts > 0 {
		s.warn("the tracker's figures", errors.New("the target restarted, and what it counted just before is missing"))
	}
	if err := s.target.Close(); err != nil {
		s.warn("the cache's files", err)
	}
	s.conclude(failure)
	err = s.publish(stdout)
	return *s.run.Status.ExitCode, err
}

func (s *loadRun) introduce() {
	o := s.options
	s.run = results.Run{Name: o.name, Tag: o.tag, Description: o.describe(), Config: o.config, Plan: o.plan}
	s.journal.log("configuration:")
	for _, name := range slices.Sorted(maps.Keys(o.config)) {
		s.journal.log(fmt.Sprintf("  -%-19s %s", name, cmp.Or(view.Printable(o.config[name]), `""`)))
	}
	var err error
	if s.run.Hardware, err = results.ReadHardware(s.interrupts.stop); err != nil {
		s.warn("hardware facts", err)
	}
	s.run.Cores = cmp.Or(o.cores, s.run.Hardware.Cores)
	s.journal.log("hardware: " + s.run.Hardware.String())
}

// prepare opens all that the run needs. If it fails, it leaves nothing in dest.
func (s *loadRun) prepare() (err error) {
	o := s.options
	if err := s.openSource(); err != nil {
		return err
	}
	if s.prometheusErr = s.export(); s.prometheusErr != nil && o.mustListen {
		return s.prometheusErr
	}
	ctx, cancel := context.WithTimeout(s.interrupts.stop, destTimeout)
	defer cancel()
	id := results.ID{Name: o.name, Tag: o.tag, Time: time.Now()}
	if s.folder, err = results.Claim(ctx, o.dest, id); err != nil {
		return fmt.Errorf("cannot write to -dest %s: %w", o.dest, err)
	}
	s.journal.log("results will go to " + s.folder.Path(""))

	if o.prometheus != nil && s.prometheusErr == nil {
		s.prometheusErr = s.connectPrometheus()
	}
	if s.prometheusErr != nil {
		s.warn("no figures from Prometheus", s.prometheusErr)
	}
	if err := s.openTarget(); err != nil {
		ctx, cancel := context.WithTimeout(context.Background(), destTimeout)
		defer cancel()
		return errors.Join(err, s.folder.Release(ctx))
	}
	return nil
}

func (s *loadRun) openSource() (err error) {
	if s.options.trace == "" {
		s.source, err = workload.Generate(s.options.workload, s.options.seed)
		return err
	}
	// A pipe or a terminal can keep the first line waiting past a Ctrl-C.
	var trace *load.Trace
	opened := make(chan error, 1)
	go func() {
		var err error
		trace, err = load.OpenTrace(s.options.trace, s.options.reading)
		opened <- err
	}()
	select {
	case err = <-opened:
		s.source, s.trace = trace, trace
	case <-s.interrupts.stop.Done():
		err = context.Cause(s.interrupts.stop)
	}
	if err != nil {
		return fmt.Errorf("-trace: %w", err)
	}
	s.warnOfTrace()
	return nil
}

func (s *loadRun) warnOfTrace() {
	for _, warning := range s.trace.Warnings() {
		s.warn("-trace", errors.New(warning))
	}
}

// export starts the in-process cache's /metrics, if it is wanted.
func (s *loadRun) export() (err error) {
	if s.options.listen == "" {
		return nil
	}
	if s.exporter, err = target.Export(s.options.listen, s.options.labels()); err != nil {
		return fmt.Errorf("-listen: %w", err)
	}
	s.journal.log("serving http://" + s.exporter.Address + "/metrics")
	return nil
}

func (s *loadRun) connectPrometheus() (err error) {
	o := s.options
	subject := harvest.Subject{Instance: o.instance}
	if o.target != nil {
		subject.URL = o.target.Public
	} else {
		subject.URL, subject.Labels = &url.URL{Scheme: "http", Host: s.exporter.Address}, o.labels()
	}
	s.prometheus, err = harvest.Connect(s.interrupts.stop, o.prometheus.String(), o.prometheus.Client(1), subject, func() {
		s.journal.log("waiting for Prometheus to scrape the target, so that earlier traffic is left out")
	})
	return err
}

func (s *loadRun) openTarget() error {
	if s.options.target != nil {
		s.target = target.NewServer(s.options.target, s.options.plan.Users)
		return nil
	}
	config := s.options.cache
	config.Faults.Notify = func(fault kvcache.Fault) {
		s.faults.note(fault)
		s.journal.log("disk fault: " + string(fault))
	}
	cache, err := kvcache.Open(config)
	if err != nil {
		return fmt.Errorf("cannot open the cache: %w", err)
	}
	s.target = target.Cache{Cache: cache}
	if s.exporter != nil {
		s.exporter.Show(target.Cache{Cache: cache})
	}
	return nil
}

// measure runs the load, and returns the workload's error if it had one.
func (s *loadRun) measure() (failure error) {
	s.journal.log(s.run.Description)
	runner := load.Runner{Plan: s.options.plan, Source: s.source, Target: s.target, Recorder: load.NewRecorder(s.options.plan.OpenLoop())}
	watcher := harvest.Watch(s.interrupts.stop, s.target)
	endProgress := s.showProgress(runner.Recorder)
	s.run.Measured, failure = runner.Run(s.interrupts.stop, s.interrupts.hurry)
	endProgress()
	s.warnOfTrace()
	s.run.Faults = s.faults.during(s.run.Measured.Start, s.run.Measured.Elapsed)
	if s.run.Status.State = results.Completed; s.interrupts.stop.Err() != nil {
		s.run.Status.State = results.Interrupted
	}

	var err error
	s.run.Watched, err = watcher.Finish(s.interrupts.wait(), len(s.run.Measured.History))
	s.run.Server = results.ServerSummary{Source: results.FromTracker, Figures: s.run.Watched.Figures}
	if err != nil {
		s.run.Server.Error = err.Error()
		s.warn("the tracker's figures", err)
	}
	return failure
}

func (s *loadRun) askPrometheus() {
	if s.options.prometheus == nil {
		return
	}
	s.run.Server = results.ServerSummary{Source: results.FromPrometheus, Direct: &s.run.Watched.Figures}
	if s.prometheus != nil {
		s.run.Server.Figures, s.prometheusErr = s.prometheus.Finish(s.interrupts.wait(), func() {
			s.journal.log("waiting for Prometheus to scrape the target once more; Ctrl-C skips this")
		})
		if s.prometheusErr != nil {
			s.warn("the figures from Prometheus", s.prometheusErr)
		}
	}
	if s.prometheusErr != nil {
		s.run.Server.Error = s.prometheusErr.Error()
	}
}

// conclude settles the status.
func (s *loadRun) conclude(failure error) {
	measured, status := s.run.Measured, &s.run.Status
	status.StatsGenerated, status.ExitCode = !measured.Empty(), new(0)
	if failure == nil && measured.Empty() && !s.options.allowEmpty {
		why := "none was made"
		if len(measured.Failures) > 0 {
			why = slices.MinFunc(measured.Failures, func(a, b load.Failure) int { return cmp.Compare(a.First, b.First) }).Cause
		}
		failure = fmt.Errorf("no measurements: no request succeeded (%s); -allow-empty-stats accepts that", why)
	}
	status.Thresholds = s.options.thresholds.judge(&s.run)
	switch {
	case failure != nil:
		s.fail(failure)
	case status.State == results.Interrupted:
		status.ExitCode = new(exitInterrupted)
	case slices.ContainsFunc(status.Thresholds, func(v results.Verdict) bool { return !v.Passed }):
		status.ExitCode = new(exitThreshold)
	}
}

func (s *loadRun) fail(err error) {
	status := &s.run.Status
	status.State, status.ExitCode = results.Failed, new(exitFailed)
	status.Error = strings.TrimPrefix(status.Error+"; "+err.Error(), "; ")
	s.journal.write("error: "+err.Error(), false) // the console gets it last of all
}

func (s *loadRun) warn(about string, err error) {
	warning := about + ": " + strings.ReplaceAll(err.Error(), "\n", "; ")
	if !slices.Contains(s.run.Status.Warnings, warning) {
		s.run.Status.Warnings = append(s.run.Status.Warnings, warning)
		s.journal.log("warning: " + warning)
	}
}

func (s *loadRun) close() {
	if s.exporter != nil {
		s.exporter.Close()
	}
	if s.folder != nil {
		s.folder.Close()
	}
	if s.trace != nil {
		s.trace.Close()
	}
}
