package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/tierstat/tierstat/internal/view"
)

const barSteps = 1000

// journal is the log. It keeps a copy for logs.txt, and on a terminal shows
// progress as a bar in place of lines.
type journal struct {
	console  io.Writer
	terminal bool

	mu   sync.Mutex
	kept bytes.Buffer
	bar  *progressbar.ProgressBar // nil while none is shown
}

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// log writes one line to the console and the copy.
func (j *journal) log(text string) { j.write(text, true) }

func (j *journal) write(text string, show bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	now, text := time.Now().UTC(), view.Printable(text)
	fmt.Fprintln(&j.kept, now.Format("2006-01-02T15:04:05.000Z"), text)
	if show {
		if j.bar != nil {
			_ = j.bar.Clear()
		}
		fmt.Fprintln(j.console, now.Format(time.TimeOnly), text)
	}
}

// progress moves the bar on a terminal. With asLine it also logs a line, which
// goes to the console only if there is no bar.
func (j *journal) progress(share float64, text string, asLine bool) {
	if asLine {
		j.write(fmt.Sprintf("%3.0f%% %s", 100*share, text), !j.terminal)
	}
	if !j.terminal {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.bar == nil {
		j.bar = progressbar.NewOptions(barSteps, progressbar.OptionSetWriter(j.console), progressbar.OptionSetWidth(16),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false), progressbar.OptionShowDescriptionAtLineEnd())
	}
	_ = j.bar.Set(min(int(share*barSteps), barSteps-1)) // a full bar stops drawing
	j.bar.Describe(text)
}

func (j *journal) endProgress() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.bar != nil {
		_ = j.bar.Clear()
		j.bar = nil
	}
}

func (j *journal) file() []byte {
	j.mu.Lock()
	defer j.mu.Unlock()
	return bytes.Clone(j.kept.Bytes())
}
