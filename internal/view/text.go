package view

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// barWidth stands for a share of 100%.
	barWidth = 25
	// leftGap and rightGap part the columns of tables aligned to each side.
	leftGap, rightGap = "   ", "  "
)

// Text prints the document for a terminal. An empty line parts its blocks, except
// between sentences and after a heading.
func (d Document) Text() string {
	var p printer
	for _, block := range d.Blocks {
		if block != nil && !block.Empty() {
			p.print(block)
		}
	}
	p.flush()
	return p.out.String()
}

type printer struct {
	out strings.Builder
	// rows wait for their columns' widths, as facts may still continue them.
	rows [][]string
	last Block
}

func (p *printer) print(block Block) {
	switch b := block.(type) {
	case Heading:
		p.begin(false)
		p.line("== " + string(b))
	case Sentence:
		_, afterSentence := p.last.(Sentence)
		p.begin(afterSentence || b.Tone == Aside)
		p.line(b.text())
	case Facts:
		p.facts(b)
	case Table:
		p.table(b)
	default:
		return
	}
	p.last = block
}

// begin ends the block before, and leaves an empty line unless the next one belongs to it.
func (p *printer) begin(joined bool) {
	p.flush()
	if _, afterHeading := p.last.(Heading); p.last != nil && !joined && !afterHeading {
		p.out.WriteByte('\n')
	}
}

func (p *printer) line(text string) {
	if text != "" {
		p.out.WriteString(Printable(text) + "\n")
	}
}

func (s Sentence) text() string {
	lead := strings.Join(slices.DeleteFunc([]string{s.Label, s.Figure}, blank), ", ")
	if lead == "" {
		return s.Text
	}
	return lead + ": " + s.Text
}

func (p *printer) facts(f Facts) {
	if f.Title != "" || p.rows == nil {
		p.begin(false)
		p.line(f.Title)
	}
	for _, fact := range f.Items {
		p.rows = append(p.rows, []string{Printable(fact.Name), Printable(strings.TrimSpace(fact.Value + " " + fact.Note))})
	}
}

func (p *printer) table(t Table) {
	p.begin(false)
	rows := t.Rows
	if t.Header != nil {
		rows = append([]Row{{Cells: t.Header}}, rows...)
	}
	p.rows = make([][]string, len(rows))
	for _, column := range t.Columns() {
		hasBars := slices.ContainsFunc(rows, func(r Row) bool { return column < len(r.Cells) && r.Cells[column].Bar > 0 })
		for i, row := range rows {
			var cell Cell
			if column < len(row.Cells) {
				cell = row.Cells[column]
			}
			if p.rows[i] = append(p.rows[i], Printable(cell.Text)); hasBars {
				p.rows[i] = append(p.rows[i], bar(cell.Bar))
			}
		}
	}
	if t.Right {
		p.align(true)
	}
	if t.Note != "" {
		p.flush()
		p.line(t.Note)
	}
}

func bar(share float64) string {
	filled := 0
	if share > 0 {
		filled = int(math.Round(min(share, 1) * barWidth))
	}
	return strings.Repeat("█", filled) + strings.Repeat(" ", barWidth-filled)
}

func (p *printer) flush() { p.align(false) }

// align writes the waiting rows. On the left, a row's last cell may run past its column.
func (p *printer) align(right bool) {
	var widths []int
	for _, row := range p.rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			if right || i < len(row)-1 {
				widths[i] = max(widths[i], utf8.RuneCountInString(cell))
			}
		}
	}
	for _, row := range p.rows {
		var line strings.Builder
		for i, cell := range row {
			padding := strings.Repeat(" ", max(0, widths[i]-utf8.RuneCountInString(cell)))
			if right {
				line.WriteString(rightGap + padding + cell)
			} else {
				line.WriteString(cell + padding + leftGap)
			}
		}
		p.out.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	p.rows = nil
}
