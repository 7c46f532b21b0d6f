package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

	var stack reuse.Stack
	for {
		request, err := reader.Next()
		if err := cmp.Or(ctx.Err(), err); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return m, err
		}
		if stack.Blocks()+request.Whole > reuse.MaxBlocks {
			return m, fmt.Errorf("the trace has more distinct blocks than the limit of %d; take a shorter part of it", reuse.MaxBlocks)
		}
		stack.Add(request.Keys[:request.Whole])
		m.promptTokens += int64(request.Tokens)
		m.wholeBlocks += int64(request.Whole)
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
