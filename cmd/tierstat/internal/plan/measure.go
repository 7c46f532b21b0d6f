package plan

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/tierstat/tierstat/internal/reuse"
	"github.com/tierstat/tierstat/internal/trace"
)

// measurement is all that is kept of a trace.
type measurement struct {
	trace.Summary
	curve        reuse.Curve
	promptTokens int64
	// wholeBlocks counts a block each time that it is asked for.
	wholeBlocks, distinctBlocks int64
}

func measure(ctx context.Context, o options, progress io.Writer) (m measurement, err error) {
	reader, err := o.reading.Open(o.paths...)
	if err != nil {
		return m, err
	}
	defer reader.Close()
	defer context.AfterFunc(ctx, func() { reader.Close() })()
	defer showProgress(progress, reader.Progress)()

	ranker := startRanker()
	readErr := m.read(ctx, reader, ranker)
	stack, err := ranker.finish()
	if err := cmp.Or(readErr, err); err != nil {
		return m, err
	}
	m.Summary, m.distinctBlocks = reader.Summary(), int64(stack.Blocks())
	m.curve = stack.Curve()
	switch {
	case m.Requests == 0:
		return m, errors.New("the trace holds no requests")
	case m.WithoutIDs == m.Requests:
		return m, errors.New("no request has ids; they belong in hash_ids or chunk_hashes")
	}
	return m, nil
}

// read totals the requests, and gives their whole blocks to the ranker.
func (m *measurement) read(ctx context.Context, reader *trace.Reader, ranker *ranker) error {
	for {
		request, err := reader.Next()
		if err := cmp.Or(ctx.Err(), err); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if !ranker.add(request.Keys[:request.Whole]) {
			return errTooManyBlocks
		}
		m.promptTokens += int64(request.Tokens)
		m.wholeBlocks += int64(request.Whole)
	}
}
