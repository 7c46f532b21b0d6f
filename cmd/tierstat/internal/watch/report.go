package watch

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
)

const (
	// maxTables is the most that are printed at once while it runs.
	maxTables = 8
	// hintAfter is how long an endpoint may stay silent before the user is told what to check.
	hintAfter = 3 * time.Second
)

// heading names the engine and says how its batches have arrived.
func (e *engine) heading() string {
	parts := []string{fmt.Sprintf("== %s: %s batches", cli.Printable(e.String()), commas(e.received.Load()))}
	for _, extra := range []struct {
		name  string
		count *atomic.Uint64
	}{{"replayed", &e.replayed}, {"missed", &e.missed}, {"restarts", &e.restarts}} {
		if n := extra.count.Load(); n > 0 {
			parts = append(parts, extra.name+": "+commas(n))
		}
	}
	if !e.connected.Load() {
		parts = append(parts, "not connected")
	}
	return strings.Join(parts, "; ")
}

func commas(n uint64) string { return humanize.Commaf(float64(n)) }

func printTables(w io.Writer, engines []*engine) {
	for _, e := range engines {
		fmt.Fprintf(w, "%s\n%s\n", e.heading(), e.observer)
	}
}

// printChanges prints, at each interval, the tables of the engines that have news.
func (f *fleet) printChanges(ctx context.Context, w io.Writer, every time.Duration) {
	var printed map[*engine]string
	// The first table comes early, to show that events arrive.
	for wait := min(every, time.Second); ; {
		if pause(ctx, wait); ctx.Err() != nil {
			return
		}
		engines, headings := f.all(), map[*engine]string{}
		engines = slices.DeleteFunc(engines, func(e *engine) bool {
			headings[e] = e.heading()
			return headings[e] == printed[e]
		})
		printTables(w, engines[:min(len(engines), maxTables)])
		if more := len(engines) - maxTables; more > 0 {
			fmt.Fprintf(w, "== %d more engines have news; the page at -listen has every table\n\n", more)
		}
		if printed = headings; len(printed) > 0 {
			wait = every
		}
	}
}

// printHint says how to turn events on, if some endpoint has sent none.
func printHint(w io.Writer, sources []*source) {
	var silent []string
	for _, s := range sources {
		if !s.heard.Load() {
			silent = append(silent, cli.Printable(s.String()))
		}
	}
	if len(silent) > 0 {
		fmt.Fprintf(w, "No events yet from %s. An idle engine sends none, nor does one with prefix caching off.\n%s\n",
			strings.Join(silent, ", "), howToPublish)
	}
}
