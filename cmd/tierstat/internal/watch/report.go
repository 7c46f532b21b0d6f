package watch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tierstat/tierstat/internal/view"
)

// maxTables is the most engines' tables that are printed at once while it runs.
const maxTables = 8

// lineup is the engines at one moment, and the fleets that have several of them.
type lineup struct {
	engines []standing
	fleets  []*fleet
	members map[*fleet][]standing
}

func (w *watcher) lineup() lineup {
	l := lineup{members: map[*fleet][]standing{}}
	for _, e := range w.roster.all() {
		s := e.standing()
		s.status = w.status(s)
		l.engines, l.members[s.fleet] = append(l.engines, s), append(l.members[s.fleet], s)
	}
	l.fleets = slices.DeleteFunc(w.roster.fleets.list(), func(f *fleet) bool { return len(l.members[f]) < 2 })
	return l
}

// status says what is amiss with an engine's connection, if anything.
func (w *watcher) status(s standing) string {
	switch {
	case w.recorded && s.left:
		return "left"
	case w.recorded:
		return ""
	case !s.connected():
		return "not connected"
	case isURL(s.endpoint) && !s.readable.Load():
		return "its /metrics cannot be read"
	case s.received.Load() > 0 && !s.streaming.Load():
		return "its events are not connected"
	}
	return ""
}

// heading names the engine and says how its batches have arrived.
func (s standing) heading() string {
	n := s.received.Load()
	parts := []string{s.String() + ": " + cmp.Or(map[uint64]string{0: "no events", 1: "1 batch"}[n], view.Count(n)+" batches")}
	for _, extra := range []struct {
		name  string
		count uint64
	}{{"replayed", s.replayed.Load()}, {"missed", s.missed.Load()}, {"restarts", s.restarts.Load()}} {
		if extra.count > 0 {
			parts = append(parts, extra.name+": "+view.Count(extra.count))
		}
	}
	if s.status != "" {
		parts = append(parts, s.status)
	}
	return strings.Join(parts, "; ")
}

// news changes whenever the engine's table may have.
func (s standing) news() string { return fmt.Sprint(s.heading(), s.counters.PromptTokens) }

func text(blocks ...view.Block) string { return view.Document{Blocks: blocks}.Text() }

func printEngines(out io.Writer, engines []standing) {
	for _, s := range engines {
		fmt.Fprintf(out, "%s%s\n", text(view.Heading(s.heading())), s.observer)
	}
}

func (w *watcher) printNotices(out io.Writer) {
	var d view.Document
	for _, notice := range w.notices() {
		d.Add(view.Sentence{Tone: view.Warning, Text: notice})
	}
	fmt.Fprint(out, d.Text())
}

// printReport prints all that is known: the fleets, each engine, and what cannot be seen.
func (w *watcher) printReport(out io.Writer) {
	l := w.lineup()
	for _, f := range l.fleets {
		printFleet(out, f, l.members[f])
	}
	printEngines(out, l.engines)
	w.printNotices(out)
}

// printChanges prints, at each interval, the fleets that have news, and the engines outside them that do.
func (w *watcher) printChanges(ctx context.Context, out io.Writer, every time.Duration) {
	var printed map[*engine]string
	// The first table comes early, to show that figures arrive.
	for wait, began := min(every, time.Second), time.Now(); ; {
		if pause(ctx, wait); ctx.Err() != nil {
			return
		}
		l, news := w.lineup(), map[*engine]string{}
		changed := slices.DeleteFunc(l.engines, func(s standing) bool {
			news[s.engine] = s.news()
			return news[s.engine] == printed[s.engine]
		})
		hasNews := len(changed) > 0
		for _, f := range l.fleets {
			before := len(changed)
			if changed = slices.DeleteFunc(changed, func(s standing) bool { return s.fleet == f }); len(changed) < before {
				printFleet(out, f, l.members[f])
			}
		}
		printEngines(out, changed[:min(len(changed), maxTables)])
		if more := len(changed) - maxTables; more > 0 {
			fmt.Fprintln(out, text(view.Heading(fmt.Sprintf("%d more engines have news; the page at -listen has every table", more))))
		}
		if hasNews && time.Since(began) > hintAfter {
			w.printNotices(out)
		}
		if printed = news; len(printed) > 0 {
			wait = every
		}
	}
}
