// Package html draws a [view.Document] as one page with inline SVG, which fetches
// nothing from elsewhere and needs no script to be read.
package html

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	escaping "html"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/tierstat/tierstat/internal/view"
)

var (
	//go:embed style.css
	styleFile string
	//go:embed live.js
	scriptFile string
)

type assets struct{ style, script, policy string }

// inline is what every page carries. The policy allows this style and this script by their hashes.
var inline = sync.OnceValue(func() assets {
	// A browser drops carriage returns before it hashes, and a checkout may have added some.
	style, script := strings.ReplaceAll(styleFile, "\r", ""), strings.ReplaceAll(scriptFile, "\r", "")
	// The policy forbids style attributes, so a width is one of these classes.
	var widths strings.Builder
	for percent := range 101 {
		fmt.Fprintf(&widths, ".w%d{--w:%[1]d}", percent)
	}
	style += widths.String()
	return assets{style, script, fmt.Sprintf(
		"default-src 'none'; style-src %s; script-src %s; img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'", hash(style), hash(script))}
})

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// Policy returns the pages' content security policy, for a server's header.
func Policy() string { return inline().policy + "; frame-ancestors 'self'" }

// File returns a page that stays as it is.
func File(d view.Document) []byte { return Live(d, 0) }

// Live returns a page that asks for its own address again at each interval, and shows what changed.
func Live(d view.Document, every time.Duration) []byte {
	w := writer{ids: map[string]int{}}
	w.Grow(64 << 10)
	w.printf(`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="%s"><meta name="color-scheme" content="light dark">
<link rel="icon" href="%s"><title>%s</title>
<style>%s</style></head><body>
`, markup(inline().policy), icon, d.Title, markup(inline().style))
	if every > 0 {
		w.WriteString(`<p id="gone" role="alert"></p>`)
	}
	w.printf(`<div id="page" data-every="%d">`, every.Milliseconds())
	w.header(d)
	w.WriteString("<main>\n")
	w.blocks(slices.DeleteFunc(slices.Clone(d.Blocks), func(b view.Block) bool { return b == nil || b.Empty() || atTop(b) }))
	w.WriteString("</main></div>\n")
	if every > 0 {
		w.printf(`<footer><button id="pause" type="button" hidden>Pause updates</button></footer><script>%s</script>`, markup(inline().script))
	}
	w.WriteString("</body></html>\n")
	return w.Bytes()
}

const icon = `data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E%3Cpath fill='%232f74d9' d='M1 1h6v4H1zM1 6h10v4H1zM1 11h14v4H1z'/%3E%3C/svg%3E`

// markup is HTML that this package wrote itself.
type markup string

type writer struct {
	bytes.Buffer
	// ids counts the uses of each, so that two blocks with one title still differ.
	ids map[string]int
}

// printf escapes every argument that is a string. Only [markup] and numbers go through as they are.
func (w *writer) printf(format string, args ...any) {
	for i, arg := range args {
		if text, isText := arg.(string); isText {
			args[i] = escaping.EscapeString(view.Printable(text))
		}
	}
	fmt.Fprintf(w, format, args...)
}

// id names a block after its title, so that links and updates find it again when others come and go.
func (w *writer) id(title string) string {
	words := strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) })
	id := "the-" + strings.Join(words, "-")
	if w.ids[id]++; w.ids[id] > 1 {
		return fmt.Sprint(id, w.ids[id])
	}
	return id
}

func atTop(b view.Block) bool {
	links, isLinks := b.(view.Links)
	return isLinks && links.Top
}

func (w *writer) header(d view.Document) {
	w.printf(`<header><div><h1><bdi>%s</bdi></h1><p>%s</p></div>`, d.Title, d.Subtitle)
	for _, b := range d.Blocks {
		if atTop(b) {
			w.links(b.(view.Links), "")
		}
	}
	w.WriteString("</header>\n")
}

// blocks lays out neighbours of one kind together: cards side by side, and sentences in one panel.
func (w *writer) blocks(blocks []view.Block) {
	for len(blocks) > 0 {
		n := 1
		switch b := blocks[0].(type) {
		case view.Heading:
			w.printf(`<h2 class="section" id="%s">%s</h2>`, w.id(string(b)), string(b))
		case view.Links:
			w.links(b, "")
		case view.Sentence:
			n = leading(blocks, isSentence)
			w.panel(nil, blocks[:n])
		default:
			if facts, isFacts := b.(view.Facts); isFacts && facts.Headline {
				n += w.headline(facts, blocks[1:])
				break
			}
			n = leading(blocks, isCard)
			w.cards(blocks[:n])
		}
		w.WriteByte('\n')
		blocks = blocks[max(n, 1):]
	}
}

// leading counts the blocks at the start that are of a kind.
func leading(blocks []view.Block, is func(view.Block) bool) (n int) {
	for n < len(blocks) && is(blocks[n]) {
		n++
	}
	return n
}

func isSentence(b view.Block) bool {
	_, is := b.(view.Sentence)
	return is
}

func isCard(b view.Block) bool {
	switch b := b.(type) {
	case view.Facts:
		return !b.Headline
	case view.Table, view.Chart, view.Split:
		return true
	}
	return false
}

func (w *writer) cards(blocks []view.Block) {
	w.printf(`<div class="cards" id="%s">`, w.id("cards"))
	for _, block := range blocks {
		switch b := block.(type) {
		case view.Facts:
			w.facts(b)
		case view.Table:
			w.table(b)
		case view.Chart:
			w.chart(b)
		case view.Split:
			w.split(b)
		}
		w.WriteByte('\n')
	}
	w.WriteString("</div>")
}

// card opens a section, and returns its id.
func (w *writer) card(title, note string, wide bool) string {
	id := w.id(title)
	w.printf(`<section class="card%s" id="%s">`, pick(wide, " wide"), id)
	if title != "" {
		w.printf(`<h2>%s</h2>`, title)
	}
	if note != "" {
		w.printf(`<p class="note">%s</p>`, note)
	}
	return id
}

// pick returns a class or attribute if it applies.
func pick(applies bool, text markup) markup {
	if applies {
		return text
	}
	return ""
}
