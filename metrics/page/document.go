package page

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/view"
	"github.com/tierstat/tierstat/internal/view/parts"
	"github.com/tierstat/tierstat/metrics"
)

const (
	defaultWaiting = "Waiting for the first request. Its figures will appear here as soon as the server reports it."
	// maxNotices keeps the hit rate on the first screen.
	maxNotices = 3
)

// visit is one request for the page.
type visit struct {
	*recorder
	address         address
	now             time.Duration
	window          window
	engines, fleets []Engine
}

func (r *recorder) document(a address) (d view.Document, status int) {
	d.Title = cmp.Or(r.opts.Title, "KV cache")
	v := visit{recorder: r, address: a, now: time.Since(r.began)}
	if err := guarded(func() { status = v.fill(&d) }); err != nil {
		d.Add(view.Sentence{Tone: view.Failure, Label: "The figures cannot be read", Text: err.Error()})
		return d, http.StatusInternalServerError
	}
	return d, status
}

func (v *visit) fill(d *view.Document) (status int) {
	v.engines, v.fleets = listed(v.opts.Engines), listed(v.opts.Fleets)
	s, about := v.address.subject(), Engine{Source: v.source}
	if s.kind != "" {
		d.Title = s.name
		d.Add(view.Links{Name: "Back", Top: true, Items: []view.Link{{Text: "← All engines", Query: v.address.without(s.kind).String()}}})
		members := map[string][]Engine{engineKind: v.engines, fleetKind: v.fleets}[s.kind]
		i := slices.IndexFunc(members, func(e Engine) bool { return e.Name == s.name })
		if i < 0 {
			d.Title = "No such " + s.kind
			d.Add(view.Sentence{Tone: view.Warning, Text: "No " + s.kind + " has this name now: " + s.name + ". It may have left."})
			return http.StatusNotFound
		}
		about = members[i]
	}
	var total metrics.Snapshot
	if about.Source != nil {
		total = about.Source.Stats()
	}
	past := v.historyOf(s)
	counted := v.chooseWindow(past, total)
	shown := parts.Of(series.Set(counted))

	if d.Subtitle = covered(counted); v.window.span == forever && total.Value(metrics.PastPromptTokens) > 0 {
		d.Subtitle += " · tokens count from each engine's own start"
	}
	d.Add(v.windowLinks(), view.Facts{Headline: true, Items: []view.Fact{shown.Headline()}})
	d.Add(v.notices(s, about)...)
	d.Add(v.verdict(total, counted)...)
	d.Add(shown.Split())
	d.Add(v.members(s)...)
	if !active(total) {
		return http.StatusOK
	}

	t := past.timeline(v.window, v.now, total, v.began)
	if len(t.Steps) < 2 {
		t.Steps, t.Frame.At = nil, nil
	}
	switch {
	case v.stopped.Load():
		d.Add(view.Sentence{Tone: view.Aside, Text: "The server has stopped adding to the history."})
	case t.Steps == nil:
		d.Add(view.Sentence{Tone: view.Aside, Text: "Charts over time appear after ten seconds."})
	}
	served, computed := t.Reuse()
	fullness, age := t.Tiers()
	d.Add(served, computed, shown.CurveChart(), fullness, age, t.Jobs(), t.Latency(), t.Drops())
	d.Add(view.Heading("In detail"), shown.Tiers(), shown.CurveTable(), shown.Classes(), shown.Totals())
	return http.StatusOK
}

// chooseWindow takes the address's, or else the shortest that has figures, with a hit rate if any has.
func (v *visit) chooseWindow(past history, total metrics.Snapshot) (counted metrics.Snapshot) {
	choices := windows
	if i := slices.IndexFunc(windows, func(w window) bool { return strings.EqualFold(w.key, v.address.get(windowField)) }); i >= 0 {
		choices = windows[i : i+1]
	}
	_, anyRate := total.HitRate()
	for _, v.window = range choices {
		counted = past.counted(v.window, v.now, total)
		if _, rate := counted.HitRate(); rate == anyRate && active(counted) == active(total) {
			break
		}
	}
	return counted
}

func (v *visit) windowLinks() view.Links {
	links := view.Links{Name: "Window of time", Top: true}
	for _, w := range windows {
		links.Items = append(links.Items, view.Link{Text: w.name, Query: v.address.with(windowField, w.key).String(), Current: w == v.window})
	}
	return links
}

// active reports whether the cache was used at all.
func active(s metrics.Snapshot) bool {
	return slices.ContainsFunc([]metrics.Metric{
		metrics.PromptTokens, metrics.CachedTokens, metrics.RequestedChunks, metrics.ComputedChunks, metrics.ChunkQueries, metrics.StoredChunks,
		metrics.ReadBytes, metrics.WriteBytes, metrics.ActivePromotions, metrics.ActiveCascades, metrics.DeviceLoadBytes, metrics.DeviceStoreBytes, metrics.Misuse,
	}, func(m metrics.Metric) bool { return s.Value(m) > 0 })
}

// covered says what time the figures really cover, which a young or restarted source makes shorter than the window.
func covered(s metrics.Snapshot) string {
	start, end := s.Start(), s.End()
	if start.IsZero() {
		return ""
	}
	layout := "15:04:05 MST"
	if start.Format(time.DateOnly) != end.Format(time.DateOnly) {
		layout = "Jan 2, " + layout
	}
	return start.Format("Jan 2, 15:04:05") + " to " + end.Format(layout) + " · " + view.RoughDuration(end.Sub(start).Round(time.Second).Seconds())
}

func (v *visit) notices(s subject, about Engine) (sentences []view.Block) {
	if about.Status != "" {
		return []view.Block{view.Sentence{Tone: view.Warning, Label: "status", Text: about.Status}}
	}
	if s.kind != "" {
		return nil
	}
	notices := listed(v.opts.Notices)
	for _, notice := range notices[:min(len(notices), maxNotices)] {
		sentences = append(sentences, view.Sentence{Tone: view.Warning, Text: notice})
	}
	if more := len(notices) - maxNotices; more > 0 {
		sentences = append(sentences, view.Sentence{Tone: view.Aside, Text: "And " + view.Counted(more, "more notice") + "."})
	}
	return sentences
}

// verdict has only the doubts while there is nothing to judge.
func (v *visit) verdict(total, counted metrics.Snapshot) []view.Block {
	if active(counted) {
		return parts.Of(series.Set(counted)).Verdict()
	}
	idle := "No request has been seen in this window. A longer one has figures."
	switch {
	case !active(total):
		idle = cmp.Or(v.opts.Waiting, defaultWaiting)
	case len(series.Set(counted).IDs()) == 0:
		idle = "This window's figures are unknown, as it has no reading to count from. A longer one has figures."
	}
	return append(parts.Of(series.Set(total)).Verdict()[:len(total.Doubts())], view.Sentence{Text: idle})
}
