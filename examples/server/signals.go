package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// repeatWindow is how long further signals count as the first one. Programs
// such as timeout send theirs twice: to the process, and to its group.
const repeatWindow = 2 * time.Second

// untilSignal catches the signals whose default would leave the cache's files
// behind. One that comes after repeatWindow ends the process at once.
func untilSignal() context.Context {
	signal.Ignore(syscall.SIGPIPE)
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // nohup ignores it, and that must hold
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, func() { time.AfterFunc(repeatWindow, stop) })
	return ctx
}
