package plan

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/tierstat/tierstat/internal/trace"
	"github.com/tierstat/tierstat/internal/view"
)

// showProgress starts to report on a run once it has taken half a second. On a
// terminal it redraws one line. Elsewhere it writes lines, ever more rarely.
func showProgress(w io.Writer, progress func() trace.Progress) (stop func()) {
	redraw := isTerminal(w)
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for wait, drawn := time.Second/2, false; ; {
			select {
			case <-stopping:
				if drawn {
					fmt.Fprintf(w, "\r%50s\r", "")
				}
				return
			case <-time.After(wait):
			}
			if drawn = redraw; redraw {
				fmt.Fprintf(w, "\r%-50s", describeProgress(progress()))
			} else {
				fmt.Fprintln(w, describeProgress(progress()))
				wait = min(2*wait, time.Minute)
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

func describeProgress(p trace.Progress) string {
	if p.Total == 0 {
		return "reading: " + view.Bytes(float64(p.Read))
	}
	return fmt.Sprintf("reading: %d%% of %s", min(100*p.Read/p.Total, 100), view.Bytes(float64(p.Total)))
}

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	if !isFile {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
