package watch

import (
	"slices"

	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/metrics/page"
)

type sourceFunc func() metrics.Snapshot

func (f sourceFunc) Stats() metrics.Snapshot { return f() }

// only returns the series of some metrics.
func only(s metrics.Snapshot, keep func(metrics.Description) bool) metrics.Snapshot {
	return metrics.Snapshot(series.Set(s).Map(func(id series.ID) (series.ID, bool) { return id, keep(metrics.Metric(id.Metric).Describe()) }))
}

// group is a fleet, or an engine that is alone.
type group struct {
	name   string
	source metrics.Source
	counts bool
}

func (l lineup) groupOf(s standing) group {
	if slices.Contains(l.fleets, s.fleet) {
		return group{s.fleet.name, s.fleet, s.counts()}
	}
	return group{s.String(), s.observer, s.counts()}
}

func (l lineup) groups() (groups []group) {
	for _, f := range l.fleets {
		groups = append(groups, l.groupOf(l.members[f][0]))
	}
	for _, s := range l.engines {
		if !slices.Contains(l.fleets, s.fleet) {
			groups = append(groups, l.groupOf(s))
		}
	}
	return groups
}

// summed returns the groups that the total covers. Cached tokens without prompt tokens would raise its hit rate.
func summed(groups []group) []group {
	if !slices.ContainsFunc(groups, func(g group) bool { return g.counts }) {
		return groups
	}
	return slices.DeleteFunc(slices.Clone(groups), func(g group) bool { return !g.counts })
}

// total is what the page leads with.
func (w *watcher) total() metrics.Snapshot {
	var parts []metrics.Snapshot
	for _, g := range summed(w.lineup().groups()) {
		parts = append(parts, g.source.Stats())
	}
	if len(parts) == 1 {
		return parts[0]
	}
	// A curve's sizes are in blocks, which differ from one model to the next.
	return only(metrics.Sum(parts...), func(m metrics.Description) bool { return m.Label != "chunks" })
}

func (w *watcher) pageNotices() []string {
	notices, l := w.notices(), w.lineup()
	groups := l.groups()
	switch inTotal := summed(groups); {
	case len(inTotal) < len(groups):
		notices = append(notices, "The total leaves out the engines that give events alone, as they have no hit rate.")
	case len(groups) > 0 && !groups[0].counts:
		notices = append(notices, eventsAlone)
	}
	if len(l.engines) == 1 && l.engines[0].status != "" {
		notices = append(notices, l.engines[0].heading()+".")
	}
	return notices
}

func (w *watcher) pageEngines() (engines []page.Engine) {
	l := w.lineup()
	if len(l.engines) < 2 {
		return nil
	}
	several := len(l.fleetRows()) > 0
	for _, s := range l.engines {
		e := page.Engine{Name: s.String(), Source: s.observer, Status: s.status}
		if several && slices.Contains(l.fleets, s.fleet) {
			e.Fleet = s.fleet.name
		}
		engines = append(engines, e)
	}
	return engines
}

func (w *watcher) pageFleets() []page.Engine { return w.lineup().fleetRows() }

// fleetRows is empty if one fleet is all there is, because that is the total.
func (l lineup) fleetRows() (rows []page.Engine) {
	if len(l.groups()) < 2 {
		return nil
	}
	for _, f := range l.fleets {
		rows = append(rows, page.Engine{Name: f.name, Source: f})
	}
	return rows
}
