package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/report"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
)

// keepMeasurements saves the load's files on local disk, so that nothing that
// goes wrong later can lose them.
func (s *loadRun) keepMeasurements() {
	s.add(results.StatsFile, s.run.StatsJSONL)
	s.add(results.StatsCSVFile, s.run.StatsCSV)
	s.add(results.HistoryFile, s.run.HistoryCSV)
	s.add(results.FailuresFile, s.run.FailuresCSV)
	s.add(results.TracesFile, s.run.TracesTSV)
	s.run.Status.StatsGenerated = !s.run.Measured.Empty()
	if err := s.saveSpare(); err != nil {
		s.warn("no local copy", err)
	}
}

// add makes a file. If that fails, it warns, and the other files are still published.
func (s *loadRun) add(name string, render func() ([]byte, error)) {
	defer func() {
		if fault := recover(); fault != nil {
			s.warn(name, fmt.Errorf("panic: %v", fault))
		}
	}()
	if file, err := render(); err != nil {
		s.warn(name, err)
	} else {
		s.files[name] = file
	}
}

// publish prints the summary and uploads the files. It returns the run's error, if any.
func (s *loadRun) publish(stdout io.Writer) error {
	s.add(results.ServerFile, s.run.ServerJSON)
	s.add(results.HitRatesFile, s.run.HitRatesCSV)
	s.add(results.ReportFile, func() ([]byte, error) { return s.draw(&s.run), nil })
	summary := report.Summary(&s.run)
	fmt.Fprintf(stdout, "\n%s\n", summary)
	for line := range strings.Lines(summary) {
		s.journal.write(strings.TrimSuffix(line, "\n"), false)
	}

	_ = s.saveSpare() // it is tried again below if the upload fails
	if err := s.upload(); err != nil {
		s.fail(fmt.Errorf("could not publish to %s: %w", s.folder.Path(""), err))
		if err := s.saveSpare(); err != nil {
			_, _ = stdout.Write(s.files[results.StatsFile])
			return fmt.Errorf("%s\nNor could the files be kept on local disk (%w), so %s is printed above", s.run.Status.Error, err, results.StatsFile)
		}
		return fmt.Errorf("%s\nThe files are in %s", s.run.Status.Error, s.spare)
	}
	if s.spare != "" {
		_ = os.RemoveAll(s.spare)
	}
	fmt.Fprintln(stdout, "Results:", s.folder.Path(""))
	if s.files[results.ReportFile] != nil {
		fmt.Fprintln(stdout, "Report: ", s.folder.Path(results.ReportFile))
	}
	if s.run.Status.Error != "" {
		return errors.New(s.run.Status.Error)
	}
	return nil
}

// complete brings the log and the status up to date, and returns the files'
// names. The status is last, so that a final state means that every file is there.
func (s *loadRun) complete() []string {
	s.files[results.LogFile] = s.journal.file()
	delete(s.files, results.StatusFile)
	names := append(slices.Sorted(maps.Keys(s.files)), results.StatusFile)
	s.files[results.StatusFile] = s.run.Status.JSON()
	return names
}

func (s *loadRun) upload() error {
	parent := s.interrupts.abandon
	if s.folder.Local() {
		parent = context.Background()
	} else {
		s.journal.log("uploading")
	}
	for _, name := range s.complete() {
		ctx, cancel := context.WithTimeout(parent, destTimeout)
		err := s.folder.Write(ctx, name, s.files[name])
		cancel()
		if err != nil {
			return err
		}
	}
	return nil
}

// saveSpare writes to a new temporary folder, or failing that a new one in the
// working folder: the cache's own files may have filled the first's disk.
func (s *loadRun) saveSpare() (err error) {
	for _, parent := range []string{os.TempDir(), "."} {
		if s.spare == "" {
			if s.spare, err = os.MkdirTemp(parent, "tierbench-unpublished-"); err != nil {
				continue
			}
		}
		var errs []error
		for _, name := range s.complete() {
			errs = append(errs, os.WriteFile(filepath.Join(s.spare, name), s.files[name], 0o666))
		}
		if err = errors.Join(errs...); err == nil {
			return nil
		}
		_ = os.RemoveAll(s.spare)
		s.spare = ""
	}
	return err
}
