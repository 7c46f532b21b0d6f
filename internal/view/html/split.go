package html

import (
	"slices"

	"github.com/tierstat/tierstat/internal/view"
)

// A part carries its own name if it has this share of the bar, on a wide screen and on a phone.
const roomOnDesk, roomOnPhone = 0.07, 0.22

func (w *writer) split(s view.Split) {
	w.card(s.Title, s.Note, true)
	// The list below says all that the bar does.
	w.WriteString(`<svg class="split" aria-hidden="true">`)
	left := 0.0
	for _, group := range s.Groups {
		for _, part := range group.Parts {
			if !(part.Share > 0) {
				continue
			}
			w.printf(`<svg class="c%d" x="%.2f%%" width="%.2f%%"><title>%s: %s</title><rect width="100%%" height="100%%"/>`,
				part.Color, 100*left, 100*part.Share, part.Name, shareOf(part))
			if part.Share >= roomOnDesk {
				w.printf(`<g%s><text x="9" y="21">%s</text><text x="9" y="40" class="figure">%s</text></g>`,
					pick(part.Share < roomOnPhone, ` class="desk"`), part.Name, shareOf(part))
			}
			w.WriteString(`</svg>`)
			left += part.Share
		}
	}
	w.WriteString(`</svg><div class="groups">`)
	for _, group := range s.Groups {
		if len(group.Parts) > 0 {
			w.group(group)
		}
	}
	w.WriteString(`</div></section>`)
}

func (w *writer) group(g view.Group) {
	total := view.Part{LowerBound: slices.ContainsFunc(g.Parts, func(p view.Part) bool { return p.LowerBound })}
	for _, part := range g.Parts {
		total.Share += part.Share
	}
	w.printf(`<div><h3>%s <b>%s</b></h3><ul>`, g.Name, shareOf(total))
	for _, part := range g.Parts {
		w.printf(`<li><i class="swatch c%d"></i><span><bdi>%s</bdi> <span class="note">%s</span></span> <b>%s</b>`, part.Color, part.Name, part.Note, shareOf(part))
	}
	w.WriteString(`</ul></div>`)
}

func shareOf(p view.Part) string { return view.AtLeast(p.LowerBound, view.Percent(p.Share)) }
