package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// interrupts holds a context for each Ctrl-C. No signal ends the process, so the
// results reach a disk however many come.
type interrupts struct {
	// stop ends the load, hurry the waits after it, and abandon an upload.
	stop, hurry, abandon context.Context
}

// echoTime is how soon after a signal another one counts as the same. The
// timeout command, for one, signals its child and then the whole group.
const echoTime = 200 * time.Millisecond

func catchInterrupts() interrupts {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// Ctrl-C also ends the tee in "tierbench | tee", and a write to it would then be fatal.
	signal.Ignore(syscall.SIGPIPE)
	return interruptsFrom(signals)
}

func interruptsFrom(signals <-chan os.Signal) interrupts {
	var levels [3]context.Context
	var cancels [3]context.CancelCauseFunc
	for i := range levels {
		levels[i], cancels[i] = context.WithCancelCause(context.Background())
	}
	go func() {
		var counted time.Time
		for _, cancel := range cancels {
			for <-signals; time.Since(counted) < echoTime; {
				<-signals
			}
			counted = time.Now()
			cancel(errors.New("interrupted"))
		}
	}()
	return interrupts{levels[0], levels[1], levels[2]}
}

// wait returns the context for a wait that the next Ctrl-C skips.
func (i interrupts) wait() context.Context {
	if i.stop.Err() == nil {
		return i.stop
	}
	return i.hurry
}
