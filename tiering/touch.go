package tiering

import (
	"github.com/tierstat/tierstat/internal/sample"
	"github.com/tierstat/tierstat/lookup"
)

// Touch reports all of the request's chunks, in order, whether or not a scan
// reaches them. Each key names its whole prefix, as a block hash does. They give
// the capacity curve. Only the first call before Finish counts. It keeps no slice.
func (r Request) Touch(keys []lookup.Key) {
	s := r.state
	if s == nil {
		return
	}
	sh, t := s.shard, s.shard.tracker
	var picks sample.Picks
	if t.curve != nil || t.contents.Used() {
		picks = sample.Pick(keys, t.finestShift(), sample.Room(len(keys)))
	}
	// Keys that go to the curve are counted there, together with their misses.
	toCurve := t.curve != nil && picks.Any()
	sh.mu.Lock()
	if r.finished() || s.touched {
		sh.mu.Unlock()
		return
	}
	s.touched, s.looked = true, t.contents.Moment()
	if !toCurve {
		sh.requested += uint64(len(keys))
	}
	sh.mu.Unlock()
	if toCurve {
		t.curve.Use(&picks)
	}
	t.contents.Touch(&picks)
}

// finestShift returns a sample that holds both the curve's and that of the contents.
func (t *MetricsTracker) finestShift() uint32 {
	switch {
	case t.curve == nil:
		return t.contents.Shift()
	case !t.contents.Used():
		return t.curve.Shift()
	}
	return min(t.curve.Shift(), t.contents.Shift())
}
