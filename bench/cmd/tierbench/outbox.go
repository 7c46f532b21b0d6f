package main

import (
	"bytes"
	"context"
	"io"
	"sync"
	"time"
)

// flushTime is how long blocked output may delay the exit after a signal.
const flushTime = time.Second

// outbox prints in the background and in order. A full pipe or a paused
// terminal then holds up neither the run nor its results.
type outbox struct {
	mu      sync.Mutex
	waiting []func() // the first is being printed
	printer sync.WaitGroup
}

type outboxWriter struct {
	box *outbox
	to  io.Writer
}

// to returns a writer that passes its text on to w, and never blocks or fails.
func (o *outbox) to(w io.Writer) io.Writer { return outboxWriter{o, w} }

func (w outboxWriter) Write(text []byte) (int, error) {
	o, text := w.box, bytes.Clone(text)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.waiting = append(o.waiting, func() { _, _ = w.to.Write(text) }); len(o.waiting) == 1 {
		o.printer.Go(o.print)
	}
	return len(text), nil
}

func (o *outbox) print() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for ; len(o.waiting) > 0; o.waiting = o.waiting[1:] {
		next := o.waiting[0]
		o.mu.Unlock()
		next()
		o.mu.Lock()
	}
}

// flush waits until all is printed, or for flushTime once stop has ended.
func (o *outbox) flush(stop context.Context) {
	done, giveUp := context.WithCancel(context.Background())
	context.AfterFunc(stop, func() { time.AfterFunc(flushTime, giveUp) })
	go func() {
		o.printer.Wait()
		giveUp()
	}()
	<-done.Done()
}
