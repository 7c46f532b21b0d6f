package watch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
	"github.com/tierstat/tierstat/cmd/tierstat/internal/recording"
	"github.com/tierstat/tierstat/internal/view"
	"github.com/tierstat/tierstat/kvevents"
)

// endedAfter is how long an engine stays in its fleet after its recording has ended, while others go on.
const endedAfter = time.Minute

// player gives engines what files say happened to them.
type player struct {
	roster *roster
	files  []*recording.File
	// runs has an entry for each run of watch, and for each plain stream.
	runs map[string]*run
	// ended has the engines whose recordings are over, and when they were.
	ended map[*engine]time.Time
	now   time.Time
	batch kvevents.Batch
	// warnings say what the figures lack.
	warnings []string
}

type run struct {
	openFiles int
	bad       uint64
	// tracks are by the engine's number in a recording, or by its rank in a plain stream.
	tracks map[uint64]*track
}

// track is one engine within one run.
type track struct {
	*engine
	about *recording.Engine
	due   uint64 // the serial of the next entry
	// overlap is the time of the last batch that an earlier run recorded. A replay socket sends those again.
	overlap time.Time
}

// open opens files and the files in folders. The caller closes the player, also after an error.
func (p *player) open(paths []string) error {
	paths, err := expandFolders(paths)
	if err != nil {
		return err
	}
	p.runs, p.ended = map[string]*run{}, map[*engine]time.Time{}
	for _, path := range paths {
		f, err := recording.Open(path)
		if errors.Is(err, recording.ErrEmpty) && len(paths) > 1 {
			p.warn("%v, and is left out.", err)
			continue
		} else if err != nil {
			return err
		}
		p.files = append(p.files, f)
		if p.runs[runOf(f)] == nil {
			p.runs[runOf(f)] = &run{tracks: map[uint64]*track{}}
		}
		p.runs[runOf(f)].openFiles++
	}
	if len(p.files) == 0 {
		return fmt.Errorf("all %d files are empty", len(paths))
	}
	return nil
}

func expandFolders(paths []string) (all []string, err error) {
	for _, path := range paths {
		inside := []string{path}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			if inside, err = recording.InFolder(path); err != nil {
				return nil, err
			} else if len(inside) == 0 {
				return nil, fmt.Errorf("the folder %s has no .msgpack.gz file", path)
			}
		}
		all = append(all, inside...)
	}
	var seen []os.FileInfo
	for _, path := range all {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(seen, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
			return nil, cli.Usagef("%s is named twice, which would count its engine twice", path)
		}
		seen = append(seen, info)
	}
	return all, nil
}

func runOf(f *recording.File) string {
	if f.Plain() {
		return "stream " + f.Path
	}
	return f.Header.Run
}

func (p *player) close() {
	for _, f := range p.files {
		f.Close()
	}
}

// settings returns those that the first recording was made with.
func (p *player) settings() recording.Settings {
	for _, f := range p.files {
		if !f.Plain() {
			return f.Header.Settings
		}
	}
	return recording.Settings{}
}

func (p *player) play(ctx context.Context) error {
	for f, entry := range recording.Merge(p.files) {
		var err error
		switch r := p.runs[runOf(f)]; {
		case ctx.Err() != nil:
			return ctx.Err()
		case entry == nil:
			p.end(f, r)
		case f.Plain():
			err = p.playBatch(ctx, f, r, entry.Batch)
		default:
			err = p.playEntry(ctx, r, entry)
		}
		if errors.Is(err, kvevents.ErrLimit) {
			p.warn("%s: %v.", f.Path, err)
		} else if err != nil {
			return fmt.Errorf("%s: %w", f.Path, err)
		}
	}
	if len(p.roster.all()) == 0 {
		p.warn("No engine was heard of while this was recorded.")
	}
	return nil
}

func (p *player) playBatch(ctx context.Context, f *recording.File, r *run, payload []byte) error {
	if p.batch.Decode(payload) != nil {
		r.bad++
		for _, t := range r.tracks {
			t.miss(1)
		}
		return nil
	}
	t := r.tracks[uint64(p.batch.Rank())]
	if t == nil {
		e, err := p.roster.claim(ctx, identity{endpoint: f.Path, stream: stream{rank: p.batch.Rank()}}, 0)
		if err != nil {
			return err
		}
		t = &track{engine: e}
		if r.tracks[uint64(p.batch.Rank())] = t; r.bad > 0 || !p.batch.CouldBeFirst() {
			t.miss(0)
		}
	}
	return t.feed(&p.batch, recording.Batch)
}

func (p *player) playEntry(ctx context.Context, r *run, entry *recording.Entry) error {
	t, err := p.trackOf(ctx, r, entry.Engine)
	if err != nil || entry.Serial < t.due {
		return err // An entry that has been played is from a copy of a file.
	}
	p.advance(entry.Time)
	if entry.Serial > t.due {
		t.miss(0) // A file was deleted or cut off, or the disk fell behind.
	}
	t.due = entry.Serial + 1
	switch entry.Kind {
	case recording.Batch, recording.Replayed:
		if p.batch.Decode(entry.Batch) != nil {
			r.bad++
			t.miss(1)
		} else if t.overlap.IsZero() || p.batch.Time().After(t.overlap) {
			t.overlap, t.lastTime = time.Time{}, p.batch.Time()
			return t.feed(&p.batch, entry.Kind)
		}
	case recording.Missed:
		t.miss(entry.Batches)
	case recording.Restarted:
		t.restart()
	case recording.Counted:
		if entry.Counters != nil {
			t.count(*entry.Counters)
		}
	case recording.Left:
		t.leave()
	}
	return nil
}

// trackOf goes on with an engine of an earlier run, if that run is over. Otherwise they are
// two engines, as when each pod's sidecar records 127.0.0.1.
func (p *player) trackOf(ctx context.Context, r *run, about *recording.Engine) (*track, error) {
	t := r.tracks[about.Number]
	if t == nil {
		id := identity{endpoint: about.Endpoint, host: about.Host, stream: stream{rank: about.Rank}}
		if !isURL(id.endpoint) {
			id.topic = string(about.Topic)
		}
		e, err := p.roster.claim(ctx, id, 0)
		if err != nil {
			return nil, err
		}
		if delete(p.ended, e); e.received.Load() > 0 {
			e.miss(0)
		}
		t = &track{engine: e, overlap: e.lastTime}
		r.tracks[about.Number] = t
	}
	if t.about != about {
		t.about = about
		t.describe(func(own *recording.Engine) {
			own.Topic, own.Model, own.Decodes = about.Topic, about.Model, about.Decodes
		})
	}
	return t, nil
}

func (p *player) advance(now time.Time) {
	if now.Sub(p.now) < time.Second {
		return
	}
	p.now = now
	for e, end := range p.ended {
		if now.Sub(end) > endedAfter {
			e.leave()
			delete(p.ended, e)
		}
	}
}

func (p *player) end(f *recording.File, r *run) {
	if f.Err != nil {
		p.warn("%s: %v. It is counted as far as it can be read.", f.Path, f.Err)
	}
	if r.openFiles--; r.openFiles > 0 {
		return
	}
	if r.bad > 0 {
		p.warn("%s: batches that cannot be read count as lost: %s.", f.Path, view.Count(r.bad))
	}
	if !f.Plain() {
		for _, t := range r.tracks {
			p.roster.release(t.engine)
			p.ended[t.engine] = p.now
		}
	}
}

func (p *player) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(p.warnings, text) {
		p.warnings = append(p.warnings, text)
	}
}
