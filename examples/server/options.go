package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"github.com/tierstat/tierstat/examples/kvcache"
	"github.com/tierstat/tierstat/examples/workload"
	"github.com/tierstat/tierstat/internal/trace"
)

type options struct {
	listen      string
	cache       kvcache.Config
	concurrency int
	engines     int
	routing     string
	clearEvery  time.Duration

	trace     string
	reading   trace.Options
	generator workload.Source // nil with a trace, or with no workload
	speed     float64

	modelName, engine string
	nativeHistograms  bool
	report            string
	interval          time.Duration
}

// parseOptions returns flag.ErrHelp after writing the usage to help.
func parseOptions(args []string, help io.Writer) (options, error) {
	o := options{cache: kvcache.DefaultConfig()}
	flags := flag.NewFlagSet("server", flag.ContinueOnError)
	flags.StringVar(&o.listen, "listen", "127.0.0.1:2112", "`address` to serve on; port 0 picks a free one")
	flags.IntVar(&o.concurrency, "concurrency", 8, "requests at once; at 1, a request's jobs end before the next begins")
	flags.IntVar(&o.engines, "engines", 1, "engines, each with a cache of its own")
	flags.StringVar(&o.routing, "routing", roundRobin, "how a request finds its engine: "+roundRobin+" or "+byPrefix)
	flags.DurationVar(&o.clearEvery, "clear-every", 0, "empty the cache this often, as new weights would (default: never)")
	flags.StringVar(&o.trace, "trace", "", "replay this trace `file` or folder, or - for standard input, in place of the built-in workload")
	o.reading.RegisterFlags(flags)
	generator := flags.String("workload", "chat", "built-in workload: "+workload.GeneratorNames+"; none only serves")
	seed := flags.Uint64("seed", 1, "seed of the built-in workload")
	flags.Float64Var(&o.speed, "speed", 1, "multiple of the trace's or workload's own pace; 0 is as fast as possible")
	flags.StringVar(&o.modelName, "model-name", "example", "the model_name label")
	flags.StringVar(&o.engine, "engine", "0", "the engine label")
	flags.BoolVar(&o.nativeHistograms, "native-histograms", false, "serve Prometheus native histograms too")
	flags.StringVar(&o.report, "report", "", "append a JSON Lines report to this `file`")
	flags.DurationVar(&o.interval, "interval", 5*time.Second, "how often to print the table and add to the report")
	o.cache.RegisterFlags(flags)

	flags.SetOutput(io.Discard) // an error is one line, not buried in the usage
	if err := flags.Parse(args); err != nil {
		if errors.Is(err, flag.ErrHelp) {
			fmt.Fprintln(help, "Serves a RAM and disk KV cache under load, with its statistics on /metrics.\n\nFlags:")
			flags.SetOutput(help)
			flags.PrintDefaults()
		}
		return o, err
	}
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	o.routing = strings.ToLower(o.routing)
	generate := !strings.EqualFold(*generator, "none")

	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; a trace goes after -trace, and a switch is turned off as in -backpressure=false", flags.Arg(0))
	case o.listen == "":
		return o, errors.New("-listen needs an address, such as 127.0.0.1:2112")
	case o.concurrency < 1:
		return o, fmt.Errorf("-concurrency must be at least 1, got %d", o.concurrency)
	case o.engines < 1 || o.engines > maxEngines:
		return o, fmt.Errorf("-engines must be from 1 to %d, got %d", maxEngines, o.engines)
	case o.routing != roundRobin && o.routing != byPrefix:
		return o, fmt.Errorf("-routing must be %s or %s, got %q", roundRobin, byPrefix, o.routing)
	case o.clearEvery < 0:
		return o, fmt.Errorf("-clear-every must not be negative, got %v", o.clearEvery)
	case o.speed < 0 || math.IsNaN(o.speed) || math.IsInf(o.speed, 0):
		return o, fmt.Errorf("-speed must be 0 or a positive number, got %v", o.speed)
	case o.interval <= 0:
		return o, fmt.Errorf("-interval must be positive, got %v", o.interval)
	case given["trace"] && o.trace == "":
		return o, errors.New("-trace needs a file name")
	case given["trace"] && given["workload"] && generate:
		return o, errors.New("give -trace or -workload, not both")
	case sameFile(o.trace, o.report):
		return o, errors.New("-report would write into the -trace file")
	}
	if generate && o.trace == "" {
		var err error
		if o.generator, err = workload.Generate(*generator, *seed); err != nil {
			return o, fmt.Errorf("-workload: %w, or none", err)
		}
	}
	o.cache.FitDefaults(flags)
	o.cache.Synchronous = o.concurrency == 1
	return o, o.cache.Validate()
}

// labels are the two that vLLM puts on every series.
func (o options) labels() map[string]string {
	return map[string]string{"model_name": o.modelName, "engine": o.engine}
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
