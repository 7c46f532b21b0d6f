package main

import (
	"fmt"
	"sync"
	"time"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
	"github.com/tierstat/tierstat/internal/view"
)

// showProgress reports on the load until the returned function is called.
func (s *loadRun) showProgress(recorder *load.Recorder) (end func()) {
	const (
		frame = 200 * time.Millisecond
		// A few causes say what is wrong; failures.csv has them all.
		loggedCauses = 5
	)
	done := make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		defer s.journal.endProgress()
		start, frames, stop := time.Now(), time.Tick(frame), s.interrupts.stop.Done()
		nextLine := time.Second
		logged := map[string]bool{}
		for {
			select {
			case <-done:
				return
			case <-stop:
				s.journal.log("interrupted: publishing what was measured; Ctrl-C again skips the waits")
				stop = nil
			case <-frames:
			}
			elapsed := time.Since(start)
			requests, failures := recorder.Counts()
			share := s.trace.Share()
			if s.options.plan.Duration > 0 {
				share = max(share, elapsed.Seconds()/s.options.plan.Duration.Seconds())
			}
			asLine := elapsed >= nextLine
			if asLine {
				// Lines thin out, so that the log of a long run stays short.
				nextLine = elapsed.Truncate(time.Second) + min(max(time.Second, (elapsed/10).Truncate(time.Second)), time.Minute)
			}
			s.journal.progress(min(share, 1), fmt.Sprintf("%v, %s requests, %s/s, %s failed", elapsed.Truncate(time.Second),
				view.Number(float64(requests)), view.Number(float64(requests-failures)/elapsed.Seconds()), view.Number(float64(failures))), asLine)
			for _, failure := range recorder.Failures() {
				if len(logged) < loggedCauses && !logged[failure.Cause] {
					logged[failure.Cause] = true
					s.journal.log("requests are failing: " + failure.Cause)
				}
			}
		}
	})
	return func() {
		close(done)
		reporter.Wait()
	}
}
