package page

import (
	"math"
	"slices"
	"time"

	"github.com/tierstat/tierstat/internal/series"
	"github.com/tierstat/tierstat/internal/view"
	"github.com/tierstat/tierstat/internal/view/timeline"
	"github.com/tierstat/tierstat/metrics"
)

const (
	// tick is the time between readings, and the shortest step of a chart.
	tick = 5 * time.Second
	// A window is cut into at most maxPoints steps, and into fewer where memory is short.
	maxPoints, minPoints = 72, 2
	forever              = time.Duration(math.MaxInt64)
)

// window is a span of time that ends now.
type window struct {
	key, name string
	span      time.Duration
}

var windows = []window{{"5m", "5 minutes", 5 * time.Minute}, {"1h", "Hour", time.Hour}, {"1d", "Day", 24 * time.Hour}, {"all", "Since the start", forever}}

// history is the frames of one source, oldest first. Each window cuts time into steps of
// a tick times a power of two, and needs the first frame of each of its steps. A frame that
// begins a long step also begins a short one, so windows share frames as they age.
// A history is a value: its methods change nothing that another copy can see.
type history struct {
	frames []*frame
	// coarser is how many points fewer than maxPoints a window gets.
	coarser int
}

// stepOf returns the length of a window's steps. A young history has shorter ones.
func (h history) stepOf(w window, now time.Duration) time.Duration {
	step := tick
	for span := min(w.span, now-h.frames[0].at); span/step >= time.Duration(maxPoints-h.coarser); {
		step *= 2
	}
	return step
}

// wants reports whether a frame taken now would begin a step.
func (h history) wants(now time.Duration) bool {
	if len(h.frames) == 0 {
		return true
	}
	step := h.stepOf(windows[0], now)
	return now/step > h.frames[len(h.frames)-1].at/step
}

func (h history) with(now time.Duration, total metrics.Snapshot) history {
	var ids []series.ID
	if n := len(h.frames); n > 0 {
		ids = h.frames[n-1].ids
	}
	h.frames = append(slices.Clip(h.frames), newFrame(now, total, ids))
	return h.thinned(now)
}

// firsts returns the indexes of the frames that begin a window's steps.
func (h history) firsts(w window, now time.Duration) (indexes []int) {
	if len(h.frames) == 0 {
		return nil
	}
	step := h.stepOf(w, now)
	next := (now - min(now, w.span)) / step * step
	for i, f := range h.frames {
		if f.at >= next {
			indexes, next = append(indexes, i), (f.at/step+1)*step
		}
	}
	return indexes
}

func (h history) thinned(now time.Duration) history {
	needed := make([]*frame, len(h.frames))
	for _, w := range windows {
		for _, i := range h.firsts(w, now) {
			needed[i] = h.frames[i]
		}
	}
	h.frames = slices.DeleteFunc(needed, func(f *frame) bool { return f == nil })
	return h
}

// within gives up points, and in the end the oldest frames, until the history fits a budget of bytes.
func (h history) within(budget int, now time.Duration) history {
	size := h.bytes()
	if size < budget/3 {
		h.coarser = max(0, h.coarser-1)
	}
	for ; size > budget; size = h.bytes() {
		if h.coarser < maxPoints-minPoints {
			h.coarser++
			h = h.thinned(now)
		} else {
			h.frames = slices.Clone(h.frames[1:])
		}
	}
	return h
}

func (h history) bytes() (size int) {
	var shared *series.ID
	for _, f := range h.frames {
		if size += frameBytes + 8 + cap(f.cells); len(f.ids) > 0 && &f.ids[0] != shared {
			size, shared = size+idBytes*cap(f.ids), &f.ids[0]
		}
	}
	return size
}

// counted returns what happened in a window, given the totals now. If the source
// restarted in the window it is what happened since, and its start says so. It is
// empty if the window has no frame to count from.
func (h history) counted(w window, now time.Duration, total metrics.Snapshot) metrics.Snapshot {
	young := total.End().Sub(total.Start()) <= w.span && (len(h.frames) == 0 || now-h.frames[0].at <= w.span)
	if w.span == forever {
		return total
	}
	if young {
		return withoutPast(total)
	}
	firsts := h.firsts(w, now)
	// The window begins within its first step, and either end of that step may be nearer.
	if len(firsts) > 1 && h.frames[firsts[1]].at-(now-w.span) < now-w.span-h.frames[firsts[0]].at {
		firsts = firsts[1:]
	}
	for _, i := range firsts {
		if since, known := between(h.frames[i].snapshot(), total); known {
			return since
		}
	}
	return metrics.Snapshot{}
}

// between returns what was counted from one total to a later one. That is unknown if the
// later one neither continues the earlier nor began after it, as when a sum loses a member,
// and if an engine's own counts took the place of those that its events implied.
func between(earlier, later metrics.Snapshot) (since metrics.Snapshot, known bool) {
	// Like a frame, the later one must forget which tracker it came from, so that only times and counts decide.
	set := series.Set(later)
	since = metrics.Snapshot(series.NewSet(set.IDs(), set.Cells(), later.Start(), later.End())).Minus(earlier)
	return withoutPast(since), !since.Start().Before(earlier.End()) && (enginesCount(earlier) || !enginesCount(later))
}

// timeline returns a window's steps up to now. began is when the handler started.
func (h history) timeline(w window, now time.Duration, total metrics.Snapshot, began time.Time) (t timeline.Timeline) {
	firsts := h.firsts(w, now)
	if len(firsts) == 0 {
		return t
	}
	length := h.stepOf(w, now)
	clock := func(steps time.Duration) float64 { return float64(began.Add(steps*length).UnixMilli()) / 1000 }
	from, earlier := h.frames[firsts[0]].at, h.frames[firsts[0]].snapshot()
	first := from / length
	add := func(to time.Duration, later metrics.Snapshot, steps time.Duration) {
		step := timeline.Step{Seconds: (to - from).Seconds()}
		// A source that stands still, as a recording does, has nothing to say about this time.
		if since, known := between(earlier, later); known && (later.End().After(earlier.End()) || active(since)) {
			step.Counted = since
		}
		// Where frames are missing, several steps share one difference.
		for range steps {
			n := first + time.Duration(len(t.Steps))
			t.Steps, t.Frame.At = append(t.Steps, step), append(t.Frame.At, (clock(n)+clock(n+1))/2)
		}
		from, earlier = to, later
	}
	for _, i := range firsts[1:] {
		f := h.frames[i]
		add(f.at, f.snapshot(), f.at/length-from/length)
	}
	// A step that has only just begun holds too little to draw.
	if now-from >= length/4 {
		add(now, total, now/length-from/length+1)
	}
	t.Frame.X = view.Axis{Unit: view.InClockTime, Min: clock(first), Max: clock(first + time.Duration(len(t.Steps)))}
	return t
}
