package html

import (
	"maps"
	"math"
	"slices"

	"github.com/tierstat/tierstat/internal/view"
)

// halfWidthColumns is the most that fit in a card that shares its row with another.
const halfWidthColumns = 5

var sortOrders = map[int8]markup{1: ` aria-sort="ascending"`, -1: ` aria-sort="descending"`}

func (w *writer) table(t view.Table) {
	columns := t.Columns()
	hasProse := slices.ContainsFunc(t.Header, func(c view.Cell) bool { return c.Prose })
	anchor := "#" + w.card(t.Title, "", len(columns) > halfWidthColumns || t.Search != nil || hasProse && len(columns) > 2)
	if t.Search != nil {
		w.search(*t.Search, anchor)
	}
	// The keyboard must be able to scroll a table that is wider than the screen.
	w.printf(`<div class="scroll" tabindex="0" role="group" aria-label="%s"><table>`, t.Title)
	if t.Header != nil {
		w.WriteString("<thead><tr>")
		for _, column := range columns {
			cell := cellOf(t.Header, column)
			w.printf(`<th scope="col"%s%s>`, pick(cell.Prose, ` class="prose"`), sortOrders[cell.Sorted])
			w.cell(cell, anchor)
		}
	}
	w.WriteString("<tbody>")
	hasBars := map[int]bool{}
	for _, column := range columns {
		hasBars[column] = slices.ContainsFunc(t.Rows, func(row view.Row) bool { return cellOf(row.Cells, column).Bar > 0 })
	}
	for _, row := range t.Rows {
		w.printf("\n<tr%s>", pick(row.Marked, ` class="marked"`))
		for i, column := range columns {
			cell := cellOf(row.Cells, column)
			if i == 0 {
				w.WriteString(`<th scope="row">`)
			} else {
				w.printf("<td%s>", pick(cell.Prose, ` class="prose"`))
			}
			if w.cell(cell, ""); hasBars[column] {
				w.printf(`<i class="bar w%d"></i>`, wholePercent(cell.Bar))
			}
		}
	}
	w.WriteString("</table></div>")
	if t.Note != "" {
		w.printf(`<p class="note">%s</p>`, t.Note)
	}
	w.links(t.Pages, anchor)
	w.WriteString("</section>")
}

func cellOf(cells []view.Cell, column int) view.Cell {
	if column >= len(cells) {
		return view.Cell{}
	}
	return cells[column]
}

func (w *writer) cell(c view.Cell, anchor string) {
	if c.Query == "" {
		w.printf("%s", c.Text)
		return
	}
	w.printf(`<a href="?%s%s">%s</a>`, c.Query, anchor, c.Text)
}

func (w *writer) search(s view.Search, anchor string) {
	w.printf(`<form role="search" action="%s"><input type="search" name="%s" value="%s" aria-label="%[4]s" placeholder="%[4]s"><button>Find</button>`,
		anchor, s.Field, s.Value, s.Label)
	for _, field := range slices.Sorted(maps.Keys(s.Keep)) {
		for _, value := range s.Keep[field] {
			w.printf(`<input type="hidden" name="%s" value="%s">`, field, value)
		}
	}
	w.WriteString("</form>")
}

func wholePercent(share float64) int {
	if !(share > 0) {
		return 0
	}
	return int(math.Round(100 * min(share, 1)))
}
