package main

import (
	"bytes"
	"fmt"
	"io"
	"sync/atomic"
	"time"
)

// output writes to a stream in the background, so that a reader who has stopped
// reading holds up neither a request nor the server's exit. Once its queue is
// full it drops messages, and later says how many.
type output struct {
	queue   chan message
	dropped atomic.Int64
}

// message is text to write, or a request to be told once all before it is out.
type message struct {
	text    []byte
	written chan struct{}
}

func newOutput(stream io.Writer) *output {
	o := &output{queue: make(chan message, 1024)}
	go func() {
		for m := range o.queue {
			if dropped := o.dropped.Swap(0); dropped > 0 {
				fmt.Fprintf(stream, "(%d messages were dropped while this output was blocked)\n", dropped)
			}
			if m.written != nil {
				close(m.written)
			} else {
				_, _ = stream.Write(m.text) // there is nowhere left to report a failure
			}
		}
	}()
	return o
}

func (o *output) Write(text []byte) (int, error) {
	select {
	case o.queue <- message{text: bytes.Clone(text)}:
	default:
		o.dropped.Add(1)
	}
	return len(text), nil
}

// flush gives the queued messages a second to be written.
func (o *output) flush() {
	written, limit := make(chan struct{}), time.After(time.Second)
	select {
	case o.queue <- message{written: written}:
	case <-limit:
		return
	}
	select {
	case <-written:
	case <-limit:
	}
}
