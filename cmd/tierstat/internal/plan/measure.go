package plan

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/tierstat/tierstat/internal/simulate"
	"github.com/tierstat/tierstat/internal/trace"
)

// measurement is all that is kept of a trace.
type measurement struct {
	trace.Summary
	simulate.Result
	promptTokens, outputTokens int64
	// tiers has the space of each of options.tiers.
	tiers []space
}

func measure(ctx context.Context, o options, progress io.Writer) (m measurement, err error) {
	reader, err := o.reading.Open(o.paths...)
	if err != nil {
		return m, err
	}
	defer reader.Close()
	defer context.AfterFunc(ctx, func() { reader.Close() })()
	defer showProgress(progress, reader.Progress)()

	next := func() (simulate.Request, error) {
		request, err := reader.Next()
		m.promptTokens += int64(request.Tokens)
		m.outputTokens += int64(request.OutputTokens)
		return simulate.Request{
			At: request.At, Keys: request.Keys[:request.Whole], Tokens: request.Tokens, OutputTokens: request.OutputTokens,
		}, cmp.Or(ctx.Err(), err)
	}
	// The first block shows how large the caches are. Until then they are empty and alike,
	// so the requests before it change no hit.
	request, err := next()
	for err == nil && len(request.Keys) == 0 {
		request, err = next()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return m, err
	}
	config, configErr := m.configure(o, int64(reader.Summary().BlockTokens))
	if configErr != nil {
		return m, configErr
	}
	feeder := startFeeder(config)
	for err == nil && feeder.add(request) {
		request, err = next()
	}
	var simulationErr error
	if m.Result, simulationErr = feeder.finish(); !errors.Is(err, io.EOF) || simulationErr != nil {
		return m, cmp.Or(simulationErr, err)
	}
	switch m.Summary = reader.Summary(); {
	case m.Requests == 0:
		return m, errors.New("the trace holds no requests")
	case m.WithoutIDs == m.Requests:
		return m, errors.New("no request has ids; they belong in hash_ids, chunk_hashes or prompt_token_ids")
	}
	return m, nil
}

func (m *measurement) configure(o options, blockTokens int64) (simulate.Config, error) {
	config := o.deployment
	config.BlockTokens, config.StateEvery = blockTokens, o.model.StateEvery
	for _, tier := range o.tiers {
		s, err := spaceAsked(tier.size, blockTokens*o.model.TokenBytes)
		if err != nil {
			return config, err
		}
		m.tiers, config.Tiers = append(m.tiers, s), append(config.Tiers, s.Blocks)
	}
	return config, nil
}
