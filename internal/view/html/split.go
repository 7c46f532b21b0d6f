package html

import "github.com/tierstat/tierstat/internal/view"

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
				part.Color, 100*left, 100*part.Share, part.Name, part.Text())
			if part.Share >= roomOnDesk {
				w.printf(`<g%s><text x="9" y="21">%s</text><text x="9" y="40" class="figure">%s</text></g>`,
					pick(part.Share < roomOnPhone, ` class="desk"`), part.Name, part.Text())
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
	w.printf(`<div><h3>%s <b>%s</b></h3><ul>`, g.Name, g.Total().Text())
	for _, part := range g.Parts {
		w.printf(`<li><i class="swatch c%d"></i><span><bdi>%s</bdi> <span class="note">%s</span></span> <b>%s</b>`, part.Color, part.Name, part.Note, part.Text())
	}
	w.WriteString(`</ul></div>`)
}
