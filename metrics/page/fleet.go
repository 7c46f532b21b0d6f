package page

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/view"
	"github.com/tierstat/tierstat/internal/view/parts"
	"github.com/tierstat/tierstat/metrics"
)

// rowsPerPage keeps a large fleet's page small, and its charts within reach.
const rowsPerPage = 25

// member is a row of the table of engines.
type member struct {
	Engine
	counted metrics.Snapshot
	// key is its value in the column that sorts the table.
	key float64
}

// column is a figure of each engine, and the value by which it sorts. NaN is unknown, and comes last.
type column struct {
	key, name string
	prose     bool
	// falling is whether the first click puts the largest first. It puts the worst first.
	falling bool
	of      func(member) (view.Cell, float64)
}

const nameColumn, defaultSort = "name", "hit-rate"

var columns = []column{
	{key: nameColumn, of: func(m member) (view.Cell, float64) { return view.Cell{Text: m.Name}, 0 }},
	{key: defaultSort, name: "hit rate", of: member.hitRate},
	{key: "tokens", name: "prompt tokens", falling: true, of: member.tokens},
	{key: "lost", name: "largest loss", prose: true, falling: true, of: member.largestLoss},
	{key: "gain", name: "first finding", prose: true, falling: true, of: member.firstFinding},
	{key: "trouble", name: "trouble", prose: true, falling: true, of: member.trouble},
}

func (m member) split() view.Split { return parts.Of(series.Set(m.counted)).Split() }

// hitRate is the share that the page of this engine leads with.
func (m member) hitRate() (view.Cell, float64) {
	split := m.split()
	if split.Empty() {
		return view.Cell{Text: view.Unknown}, math.NaN()
	}
	served := split.Groups[0].Total()
	return view.Cell{Text: served.Text(), Bar: served.Share}, served.Share
}

func (m member) tokens() (view.Cell, float64) {
	tokens := m.counted.Value(metrics.PromptTokens)
	return view.Cell{Text: view.When(tokens > 0, view.Number(tokens))}, view.OrNaN(tokens, tokens > 0)
}

// largestLoss is the cause that cost the most, among those that a cache can avoid.
func (m member) largestLoss() (view.Cell, float64) {
	var largest view.Part
	if split := m.split(); !split.Empty() {
		for _, part := range split.Groups[1].Parts {
			if part.Avoidable && part.Share > largest.Share {
				largest = part
			}
		}
	}
	return view.Cell{Text: view.When(largest.Share > 0, largest.Name+" "+largest.Text())}, view.OrNaN(largest.Share, largest.Share > 0)
}

func (m member) firstFinding() (view.Cell, float64) {
	findings := m.counted.Findings()
	if len(findings) == 0 {
		return view.Cell{Text: view.Unknown}, math.NaN()
	}
	return view.Cell{Text: findings[0].Remedy + " " + view.Points(findings[0].Gain)}, findings[0].Gain
}

func (m member) trouble() (view.Cell, float64) {
	var all []string
	if m.Status != "" {
		all = append(all, m.Status)
	}
	for _, doubt := range m.counted.Doubts() {
		all = append(all, "doubt ("+doubt.Check+")")
	}
	return view.Cell{Text: cmp.Or(strings.Join(all, ", "), view.Unknown)}, float64(len(all))
}

// members returns the tables of what a subject is made of.
func (v *visit) members(s subject) []view.Block {
	switch s.kind {
	case engineKind:
		return nil
	case fleetKind:
		return []view.Block{v.engineTable(slices.DeleteFunc(slices.Clone(v.engines), func(e Engine) bool { return e.Fleet != s.name }))}
	}
	fleets := v.table("Fleets", fleetKind, v.sorted(fleetKind, v.fleets))
	return []view.Block{fleets, v.engineTable(v.engines)}
}

// engineTable is one page of the engines whose name has the text that the reader asked for.
func (v *visit) engineTable(all []Engine) view.Table {
	find := strings.ToLower(strings.TrimSpace(v.address.get(findField)))
	found := v.sorted(engineKind, slices.DeleteFunc(slices.Clone(all), func(e Engine) bool { return !strings.Contains(strings.ToLower(e.Name), find) }))
	pages := max(1, (len(found)+rowsPerPage-1)/rowsPerPage)
	page, _ := strconv.Atoi(v.address.get(pageField))
	page = min(max(page, 1), pages)
	first, last := (page-1)*rowsPerPage, min(page*rowsPerPage, len(found))

	t := v.table("Engines", engineKind, found[first:last])
	if len(all) > rowsPerPage || find != "" {
		t.Search = &view.Search{Label: "Part of an engine's name", Field: findField, Value: v.address.get(findField), Keep: v.address.without(findField, pageField)}
	}
	switch {
	case find != "" && len(found) == 0:
		t.Note = "No engine's name has that text."
	case pages > 1:
		t.Note = view.Count(first+1) + " to " + view.Count(last) + " of " + view.Counted(len(found), "engine") + ". " + t.Note
		t.Pages = v.pageLinks(page, pages)
	}
	return t
}

func (v *visit) pageLinks(page, pages int) view.Links {
	links := view.Links{Name: "Pages of engines"}
	for _, n := range slices.Compact([]int{1, max(page-1, 1), page, min(page+1, pages), pages}) {
		links.Items = append(links.Items, view.Link{Text: view.Count(n), Query: v.address.with(pageField, strconv.Itoa(n)).String(), Current: n == page})
	}
	return links
}

// order returns the column that sorts the rows. A "-" before its key in the address makes them fall.
func (v *visit) order() (by column, falling bool) {
	key, falling := strings.CutPrefix(v.address.get(sortField), "-")
	if i := slices.IndexFunc(columns, func(c column) bool { return c.key == key }); i >= 0 {
		return columns[i], falling
	}
	return columns[1], false
}

func (v *visit) sorted(kind string, engines []Engine) []member {
	by, falling := v.order()
	members := make([]member, len(engines))
	for i, e := range engines {
		total, err := read(e.Source)
		if err != nil {
			e.Status = "cannot be read"
		}
		members[i] = member{Engine: e, counted: v.historyOf(subject{kind, e.Name}).counted(v.window, v.now, total)}
		_, members[i].key = by.of(members[i])
	}
	slices.SortFunc(members, func(a, b member) int {
		unknownLast := math.IsNaN(a.key) != math.IsNaN(b.key)
		order := cmp.Compare(a.key, b.key)
		if by.key == nameColumn {
			order = compareNames(a.Name, b.Name)
		}
		// Compare puts NaN first.
		if falling || unknownLast {
			order = -order
		}
		return cmp.Or(order, compareNames(a.Name, b.Name))
	})
	return members
}

// compareNames puts pod-9 before pod-10.
func compareNames(a, b string) int {
	same := 0
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	for same > 0 && '0' <= a[same-1] && a[same-1] <= '9' {
		same--
	}
	return series.CompareLabels(a[same:], b[same:])
}

func (v *visit) table(title, kind string, members []member) view.Table {
	t := view.Table{Title: title}
	by, falling := v.order()
	for _, c := range columns {
		header, thenFalling := view.Cell{Text: cmp.Or(c.name, kind), Prose: c.prose}, c.falling
		if c.key == by.key {
			header.Sorted, thenFalling = map[bool]int8{false: 1, true: -1}[falling], !falling
		}
		header.Query = v.address.without(pageField).with(sortField, map[bool]string{true: "-"}[thenFalling]+c.key).String()
		t.Header = append(t.Header, header)
	}
	for _, m := range members {
		var row view.Row
		for _, c := range columns {
			cell, _ := c.of(m)
			cell.Prose = c.prose
			row.Cells = append(row.Cells, cell)
		}
		row.Cells[0].Query = v.address.with(kind, m.Name).String()
		t.Rows = append(t.Rows, row)
		if _, known := m.counted.HitRate(); !known && !m.split().Empty() {
			t.Header[1].Text, t.Note = "from cache", "With events alone, shares are of the tokens that the GPU lacked."
		}
	}
	return t
}
