// Package view turns figures into documents of titled tables, charts and sentences,
// and prints them as text. Package html draws the same documents as a page.
//
// Every string in a document is plain text. The renderers escape it, so callers do not.
package view

import "slices"

// Document is what one command or page shows.
type Document struct {
	// Title and Subtitle head a page. Text leaves them out.
	Title, Subtitle string
	Blocks          []Block
}

// Add appends blocks. One with nothing in it is never shown.
func (d *Document) Add(blocks ...Block) { d.Blocks = append(d.Blocks, blocks...) }

// Block is a [Heading], [Sentence], [Facts], [Table], [Split], [Chart] or [Links].
type Block interface {
	// Empty reports whether there is nothing to show.
	Empty() bool
}

// Heading begins a section.
type Heading string

// Empty implements [Block].
func (h Heading) Empty() bool { return h == "" }

// Tone says how much attention something needs. Its words must say so too, as text has no colors.
type Tone uint8

// The tones.
const (
	Plain   Tone = iota
	Aside        // a footnote
	Advice       // something to change
	Warning      // a reason to distrust the figures
	Failure
)

// Sentence is a line of prose. Text prints it as "Label, Figure: Text".
type Sentence struct {
	Tone Tone
	// Label and Figure are optional: "1. routing" and "+16.7 points".
	Label, Figure string
	Text          string
	// Title heads it on a page, for a reader in a hurry. The label is then set small.
	Title string
}

// Empty implements [Block].
func (s Sentence) Empty() bool { return s.Text == "" }

// Facts is a list of named figures. In text, one without a title continues the table before it.
type Facts struct {
	Title string
	// Headline makes a page show them as large tiles.
	Headline bool
	Items    []Fact
}

// Fact is a named figure. Text prints the note after the value.
type Fact struct {
	Name, Value, Note string
	Tone              Tone
}

// Add appends a fact, unless its value is blank.
func (f *Facts) Add(name, value string) {
	if !blank(value) {
		f.Items = append(f.Items, Fact{Name: name, Value: value})
	}
}

// Empty implements [Block].
func (f Facts) Empty() bool { return len(f.Items) == 0 }

// Table is rows of figures. A column in which every cell is blank is left out.
type Table struct {
	// Title heads the table on a page. In text its header does that.
	Title string
	// Note follows the table.
	Note   string
	Header []Cell
	Rows   []Row
	// Right aligns text to the right. A page does so for every column but the first.
	Right bool
	// Search and Pages lead through a long table on a page.
	Search *Search
	Pages  Links
}

// Search is a box that leads to the same page with one field of its query changed.
type Search struct {
	Label, Field, Value string
	// Keep holds the query's other fields.
	Keep map[string][]string
}

// Row is a table's row. It may have fewer cells than the header.
type Row struct {
	Cells []Cell
	// Marked makes it stand out on a page, as today's size does.
	Marked bool
}

// Cell is a figure of a table.
type Cell struct {
	Text string
	// Bar is a share from 0 to 1, drawn after the text.
	Bar float64
	// Query is where the cell leads on a page: an encoded query, without its "?".
	Query string
	// Sorted marks the header by which the rows rise (1) or fall (-1).
	Sorted int8
	// Prose is true of a cell of words, which a page aligns to the left and wraps.
	Prose bool
}

// Cells makes plain cells.
func Cells(texts ...string) []Cell {
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		cells[i].Text = text
	}
	return cells
}

// Add appends a row of plain cells.
func (t *Table) Add(texts ...string) { t.Rows = append(t.Rows, Row{Cells: Cells(texts...)}) }

// AddIfAny appends a named row, unless all its figures are blank.
func (t *Table) AddIfAny(name string, figures ...string) {
	if slices.ContainsFunc(figures, func(text string) bool { return !blank(text) }) {
		t.Add(append([]string{name}, figures...)...)
	}
}

// Empty implements [Block].
func (t Table) Empty() bool { return len(t.Rows) == 0 && t.Search == nil }

// Columns returns the indexes of the columns that have something to show.
func (t Table) Columns() []int {
	var columns []int
	for _, row := range t.Rows {
		for i, cell := range row.Cells {
			if (!blank(cell.Text) || cell.Bar > 0) && !slices.Contains(columns, i) {
				columns = append(columns, i)
			}
		}
	}
	slices.Sort(columns)
	return columns
}

// Links is a row of choices on a page. Text leaves it out.
type Links struct {
	// Name says what is chosen, for a screen reader.
	Name string
	// Top puts them beside the page's title.
	Top   bool
	Items []Link
}

// Link leads to the same page with another query.
type Link struct {
	Text string
	// Query is encoded, and has no "?".
	Query   string
	Current bool
}

// Empty implements [Block].
func (l Links) Empty() bool { return len(l.Items) == 0 }

func blank(text string) bool { return text == "" || text == Unknown }
