package html

import "github.com/tierstat/tierstat/internal/view"

var toneClasses = map[view.Tone]string{view.Plain: "plain", view.Aside: "aside", view.Advice: "advice", view.Warning: "warning", view.Failure: "failure"}

// headline shows several figures as tiles, and a lone one beside the sentences
// that follow it. It returns how many of the following blocks it used.
func (w *writer) headline(f view.Facts, following []view.Block) (used int) {
	if len(f.Items) == 1 {
		used = leading(following, isSentence)
		w.panel(&f.Items[0], following[:used])
		return used
	}
	w.printf(`<dl class="tiles" id="%s">`, w.id("tiles"))
	for _, fact := range f.Items {
		w.tile(fact)
	}
	w.WriteString("</dl>")
	return 0
}

func (w *writer) tile(f view.Fact) {
	w.printf(`<div class="%s" id="%s"><dt>%s</dt><dd>%s</dd><dd class="note">%s</dd></div>`, toneClasses[f.Tone], w.id(f.Name+" figure"), f.Name, f.Value, f.Note)
}

func (w *writer) panel(figure *view.Fact, sentences []view.Block) {
	onlyAsides := leading(sentences, func(b view.Block) bool { return b.(view.Sentence).Tone == view.Aside }) == len(sentences)
	w.printf(`<section class="panel%s" id="%s">`, pick(figure != nil || !onlyAsides, " card"), w.id("panel"))
	if figure != nil {
		w.WriteString(`<dl class="hero">`)
		w.tile(*figure)
		w.WriteString(`</dl>`)
	}
	w.WriteString(`<div class="sentences">`)
	for _, block := range sentences {
		s := block.(view.Sentence)
		w.printf(`<div class="sentence %s">`, toneClasses[s.Tone])
		if s.Title == "" {
			s.Title, s.Label = s.Label, ""
		}
		if s.Title != "" || s.Figure != "" {
			w.printf(`<p class="lead"><b>%s</b> <span>%s</span> <small>%s</small></p>`, s.Title, s.Figure, s.Label)
		}
		w.printf(`<p>%s</p></div>`, s.Text)
	}
	w.WriteString(`</div></section>`)
}

func (w *writer) facts(f view.Facts) {
	// A long list reads better in columns.
	w.card(f.Title, "", len(f.Items) > 16)
	w.WriteString(`<dl class="facts">`)
	for _, fact := range f.Items {
		w.printf(`<div class="%s"><dt>%s</dt><dd>%s <span class="note">%s</span></dd></div>`, toneClasses[fact.Tone], fact.Name, fact.Value, fact.Note)
	}
	w.WriteString(`</dl></section>`)
}

// links leads to anchor, a fragment with its "#", on the pages that it offers.
func (w *writer) links(l view.Links, anchor string) {
	if l.Empty() {
		return
	}
	w.printf(`<nav aria-label="%s" id="%s">`, l.Name, w.id(l.Name))
	for _, link := range l.Items {
		w.printf(`<a href="?%s%s"%s>%s</a>`, link.Query, anchor, pick(link.Current, ` aria-current="true"`), link.Text)
	}
	w.WriteString(`</nav>`)
}
