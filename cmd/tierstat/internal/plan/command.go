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
	"os"
	"regexp"
	"strconv"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
	"github.com/tierstat/tierstat/cmd/tierstat/internal/sizing"
	"github.com/tierstat/tierstat/internal/simulate"
	"github.com/tierstat/tierstat/internal/trace"
	"github.com/tierstat/tierstat/internal/view"
	"github.com/tierstat/tierstat/internal/view/html"
)

const usage = `Usage: tierstat plan [flags] TRACE...

Works out exactly what a KV cache of each size would have hit on a trace of requests.
A TRACE is a JSON Lines file or a session, gzipped or not, a folder of them, or - for
standard input.

  tierstat plan -model config.json conversation_trace.jsonl
  tierstat plan -model config.json -engines 8 -tp 8 -gpu 320GiB -ram 1TiB -html plan.html trace.jsonl`

// pageName matches what -html may overwrite. A trace can have any other name.
var pageName = regexp.MustCompile(`(?i)\.html?$`)

type options struct {
	paths   []string
	reading trace.Options
	sizes   sizing.Sizes
	model   sizing.Model
	// tiers are those that were given, from the top down.
	tiers []tierOption
	// deployment lacks what depends on the trace's block size.
	deployment  simulate.Config
	prefillRate float64
	json        bool
	htmlPath    string
	// given holds the names of the flags that were given.
	given map[string]bool
}

type tierOption struct {
	// name is the flag's and the JSON's, and title is for people.
	name, title string
	size        sizing.Size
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
		fmt.Fprintf(streams.Err, "tierstat plan: warning: %s\n", view.Printable(warning))
	}
	if o.json {
		err = json.NewEncoder(streams.Out).Encode(result)
	} else {
		_, err = io.WriteString(streams.Out, result.document().Text())
	}
	// The page comes last, so that a mistake in its path does not lose a long run.
	if o.htmlPath != "" {
		err = errors.Join(err, os.WriteFile(o.htmlPath, html.File(result.page()), 0o666))
	}
	return err
}

func parseOptions(args []string, streams cli.Streams) (o options, err error) {
	o.reading = trace.Options{Strict: true, ReuseKeys: true, Stdin: streams.In}
	var shared sizing.Flags
	flags := flag.NewFlagSet("plan", flag.ContinueOnError)
	shared.Register(flags)
	o.reading.RegisterFlags(flags)
	tiers := []tierOption{{name: "gpu", title: "GPU"}, {name: "ram", title: "RAM"}, {name: "disk", title: "disk"}}
	flags.Var(&tiers[0].size, "gpu", "`size` of the cache on an engine's GPUs, in blocks or bytes")
	flags.Var(&tiers[1].size, "ram", "`size` of the cache in its RAM")
	flags.Var(&tiers[2].size, "disk", "`size` of the cache on its disk; adds the disk's bandwidth")
	flags.Func("engines", "`number` of engines, each with the sizes given; compares round-robin, prefix-aware routing and one pool",
		sizing.Count(&o.deployment.Engines, simulate.MaxEngines))
	flags.BoolVar(&o.deployment.Exclusive, "exclusive", false, "keep a block in one tier at a time, so that the sizes add up")
	flags.BoolVar(&o.deployment.CacheOutput, "cache-output", false, "let generated text take room too")
	flags.Func("store-after", "the `use` of a block from which on the bottom tier takes it (default 1)", sizing.Count(&o.deployment.StoreAfter, simulate.MaxStoreAfter))
	flags.Func("sessions", "`number` of agent sessions open at once; the next begins when one ends (default: all)", sizing.Count(&o.reading.Sessions, 1<<30))
	flags.Func("prefill-rate", "prompt `tokens` that one GPU computes in a second; adds the GPU time saved", func(text string) (err error) {
		if o.prefillRate, err = strconv.ParseFloat(text, 64); err != nil || !(o.prefillRate >= 1 && o.prefillRate <= 1e12) {
			return errors.New("want tokens a second, from 1 to 1e12")
		}
		return nil
	})
	flags.BoolVar(&o.json, "json", false, "print JSON in place of the table")
	flags.StringVar(&o.htmlPath, "html", "", "also write the result to an .html `file`, as one page with charts")

	if o.paths, err = cli.Parse(flags, args, usage, streams.Out); err != nil {
		return o, err
	}
	if len(o.paths) == 0 {
		return o, cli.Usagef("give a trace: a file, a folder, or - for standard input")
	}
	if o.htmlPath != "" && !pageName.MatchString(o.htmlPath) {
		return o, cli.Usagef("-html takes a name that ends in .html, so that it overwrites no trace; got %s", o.htmlPath)
	}
	o.sizes, o.given = shared.Sizes, map[string]bool{}
	flags.Visit(func(f *flag.Flag) { o.given[f.Name] = true })
	for _, tier := range tiers {
		if o.given[tier.name] {
			o.tiers = append(o.tiers, tier)
		}
	}
	o.model, err = shared.Model(tiers[0].size, tiers[1].size, tiers[2].size)
	return o, err
}
