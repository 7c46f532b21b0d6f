// Package plan is the command `tierstat plan`: from a trace and a model to the
// hit rate of every size of cache. See docs/plan.md.
package plan

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"strconv"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
	"github.com/tierstat/tierstat/cmd/tierstat/internal/sizing"
	"github.com/tierstat/tierstat/internal/trace"
)

const usage = `Usage: tierstat plan [flags] TRACE...

Works out exactly what a KV cache of each size would have hit on a trace of requests.
A TRACE is a JSON Lines file or a session, gzipped or not, a folder of them, or - for
standard input.

  tierstat plan -model config.json conversation_trace.jsonl
  tierstat plan -model config.json -gpu 320GiB -ram 1TiB -disk 8TiB -prefill-rate 20000 trace.jsonl`

type options struct {
	paths   []string
	reading trace.Options
	sizes   sizing.Sizes
	model   sizing.Model
	// gpu, ram and disk are zero if they were not given.
	gpu, ram, disk sizing.Size
	prefillRate    float64
	json           bool
}

// Run runs the command.
func Run(ctx context.Context, args []string, streams cli.Streams) error {
	o, err := parseOptions(args, streams)
	if err != nil {
		return err
	}
	measured, err := measure(ctx, o, streams.Err)
	if err != nil {
		return err
	}
	result, err := newResult(measured, o)
	if err != nil {
		return err
	}
	for _, warning := range result.Warnings {
		fmt.Fprintf(streams.Err, "tierstat plan: warning: %s\n", cli.Printable(warning))
	}
	if o.json {
		return json.NewEncoder(streams.Out).Encode(result)
	}
	_, err = io.WriteString(streams.Out, result.text())
	return err
}

func parseOptions(args []string, streams cli.Streams) (o options, err error) {
	o.reading = trace.Options{Strict: true, ReuseKeys: true, Stdin: streams.In}
	var shared sizing.Flags
	flags := flag.NewFlagSet("plan", flag.ContinueOnError)
	shared.Register(flags)
	o.reading.RegisterFlags(flags)
	flags.Var(&o.gpu, "gpu", "`size` of the cache on the GPUs, in blocks or bytes")
	flags.Var(&o.ram, "ram", "`size` of the cache in RAM")
	flags.Var(&o.disk, "disk", "`size` of the cache on disk; adds the disk's bandwidth")
	flags.Func("prefill-rate", "prompt `tokens` that one GPU computes in a second; adds the GPU time saved", func(text string) (err error) {
		if o.prefillRate, err = strconv.ParseFloat(text, 64); err != nil || !(o.prefillRate >= 1 && o.prefillRate <= 1e12) {
			return errors.New("want tokens a second, from 1 to 1e12")
		}
		return nil
	})
	flags.BoolVar(&o.json, "json", false, "print JSON in place of the table")

	if o.paths, err = cli.Parse(flags, args, usage, streams.Out); err != nil {
		return o, err
	}
	if len(o.paths) == 0 {
		return o, cli.Usagef("give a trace: a file, a folder, or - for standard input")
	}
	o.sizes = shared.Sizes
	o.model, err = shared.Model(o.gpu, o.ram, o.disk)
	return o, err
}
