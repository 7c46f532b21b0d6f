package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/load"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/target"
	"github.com/tierstat/tierstat/examples/kvcache"
	"github.com/tierstat/tierstat/examples/workload"
	"github.com/tierstat/tierstat/internal/trace"
)

const (
	defaultDuration = 10 * time.Second
	closedLoopUsers = 8
	openLoopUsers   = 256
	defaultListen   = "127.0.0.1:2112"
)

const usage = `Usage:
  tierbench [flags]          load a tiered cache and publish the results
  tierbench compare RUN RUN  print two runs side by side

With no flags it loads the example cache, in process, for 10 s.

Flags:
`

type options struct {
	name, tag, dest  string
	workload, trace  string
	reading          trace.Options
	seed             uint64
	plan             load.Plan
	cache            kvcache.Config
	listen, instance string
	cores            int
	allowEmpty       bool
	thresholds       thresholds
	// mustListen is whether -listen was given, and not merely implied.
	mustListen bool
	// These are nil if they were not given.
	target, prometheus *target.Endpoint

	// config is every flag that applies, with no credentials.
	config map[string]string
}

func parseOptions(args []string, help io.Writer) (*options, error) {
	o := &options{plan: load.Plan{Shape: load.Constant}, cache: kvcache.DefaultConfig()}
	var server, prometheus string
	flags := flag.NewFlagSet("tierbench", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&o.name, "name", "", "name of the test (default: the workload's)")
	flags.StringVar(&o.tag, "tag", "", "what sets this run apart, such as a commit (default untagged)")
	flags.StringVar(&o.dest, "dest", "tierbench-results", "`folder` or gs://bucket/path for the results")
	flags.StringVar(&o.workload, "workload", "chat", "generated workload: "+workload.GeneratorNames)
	flags.Uint64Var(&o.seed, "seed", 1, "seed of the generated workload")
	flags.StringVar(&o.trace, "trace", "", "replay this trace `file` or folder, or - for standard input, instead")
	forTrace := flag.NewFlagSet("", flag.ContinueOnError)
	o.reading.RegisterFlags(forTrace)
	forTrace.VisitAll(func(f *flag.Flag) { flags.Var(f.Value, f.Name, f.Usage) })
	flags.DurationVar(&o.plan.Duration, "duration", 0, fmt.Sprintf("how long requests start for (default %v, or to the end of -trace)", defaultDuration))
	flags.IntVar(&o.plan.Users, "users", 0, fmt.Sprintf("most requests in flight (default %d, or %d in an open loop)", closedLoopUsers, openLoopUsers))
	flags.Float64Var(&o.plan.Rate, "rate", 0, "open loop at this many `requests` a second")
	flags.Float64Var(&o.plan.Speed, "speed", 0, "open loop at this `multiple` of the trace's own pace")
	flags.Var(&o.plan.Shape, "shape", "`shape` of the load over the run: constant, ramp, ladder or spike")
	flags.DurationVar(&o.plan.Timeout, "timeout", 10*time.Second, "how long a request may take, and how long it may wait to start")
	flags.StringVar(&server, "target", "", "`URL` of a running server (default: the example cache, in process)")
	flags.IntVar(&o.cores, "cores", 0, "the target's cores, for throughput per core (default: this machine's)")
	flags.StringVar(&prometheus, "prometheus-url", "", "`URL` of a Prometheus that scrapes the target, for server_summary.json")
	flags.StringVar(&o.instance, "prometheus-instance", "", "the target's instance `label`, if Prometheus scrapes it at another address")
	flags.BoolVar(&o.allowEmpty, "allow-empty-stats", false, "exit with 0 even if no request succeeded")
	o.thresholds = registerThresholds(flags)

	inProcess := flag.NewFlagSet("", flag.ContinueOnError)
	inProcess.StringVar(&o.listen, "listen", "", "serve the in-process cache's /metrics on this `address` (default "+defaultListen+" with -prometheus-url)")
	o.cache.RegisterFlags(inProcess)
	inProcess.VisitAll(func(f *flag.Flag) { flags.Var(f.Value, f.Name, f.Usage) })

	err := flags.Parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprint(help, usage)
		flags.SetOutput(help)
		flags.PrintDefaults()
		return nil, err
	case err != nil:
		return nil, err
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if o.target, err = parseEndpoint("-target", &server); err != nil {
		return nil, err
	}
	if o.prometheus, err = parseEndpoint("-prometheus-url", &prometheus); err != nil {
		return nil, err
	}

	// A flag that would have no effect is refused, and left out of the record.
	unused := func(name string) (why string) {
		switch {
		case o.target != nil && inProcess.Lookup(name) != nil:
			return "is for the in-process cache; with -target, give it to the server"
		case o.trace != "" && (name == "workload" || name == "seed"):
			return "is for a generated workload, not -trace"
		case o.trace == "" && forTrace.Lookup(name) != nil:
			return "needs -trace"
		case o.prometheus == nil && name == "prometheus-instance":
			return "needs -prometheus-url"
		case name == "fault-delay" && !slices.Contains(o.cache.Faults.Faults, kvcache.Slow):
			return "needs -fault slow"
		}
		return ""
	}
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) {
		given[f.Name] = true
		if why := unused(f.Name); why != "" && err == nil {
			err = fmt.Errorf("-%s %s", f.Name, why)
		}
	})
	o.cache.FitDefaults(flags)
	o.fillDefaults(given)
	if err := cmp.Or(err, o.validate()); err != nil {
		return nil, err
	}
	o.config = map[string]string{}
	flags.VisitAll(func(f *flag.Flag) {
		if unused(f.Name) == "" {
			o.config[f.Name] = f.Value.String()
		}
	})
	return o, nil
}

// parseEndpoint leaves the URL's public part in text.
func parseEndpoint(name string, text *string) (*target.Endpoint, error) {
	if *text == "" {
		return nil, nil
	}
	at, err := target.ParseEndpoint(*text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	*text = at.String()
	return at, nil
}

// fillDefaults sets the defaults that depend on other flags.
func (o *options) fillDefaults(given map[string]bool) {
	o.workload = strings.ToLower(o.workload)
	if o.trace == "-" {
		o.name = cmp.Or(o.name, "stdin")
	} else if o.trace != "" {
		o.name = cmp.Or(o.name, strings.TrimSuffix(filepath.Base(o.trace), filepath.Ext(o.trace)))
	}
	o.name, o.tag = cmp.Or(o.name, o.workload), cmp.Or(o.tag, "untagged")
	if !given["duration"] && o.trace == "" {
		o.plan.Duration = defaultDuration
	}
	if !given["users"] {
		if o.plan.Users = closedLoopUsers; o.plan.OpenLoop() {
			o.plan.Users = openLoopUsers
		}
	}
	if o.mustListen = o.listen != ""; o.prometheus != nil && o.target == nil {
		o.listen = cmp.Or(o.listen, defaultListen)
	}
	// As in the example server, so that counts repeat exactly.
	o.cache.Synchronous = o.plan.Users == 1 && !o.plan.OpenLoop()
}

func (o *options) validate() error {
	prefix := func(name string, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return nil
	}
	if o.cores < 0 {
		return fmt.Errorf("-cores must not be negative, got %d", o.cores)
	}
	if o.plan.Duration == 0 && o.trace == "" {
		return errors.New("-duration must be positive, because a generated workload has no end")
	}
	_, err := workload.Generate(o.workload, o.seed)
	return cmp.Or(
		prefix("-workload", err),
		prefix("-name", results.CheckLabel(o.name)),
		prefix("-tag", results.CheckLabel(o.tag)),
		prefix("-dest", results.CheckLocation(o.dest)),
		o.plan.Validate(),
		o.cache.Validate(),
	)
}

// labels go on the in-process cache's series.
func (o *options) labels() map[string]string {
	return map[string]string{"test_name": o.name, "tag": o.tag}
}

// describe says what is loaded, and how.
func (o *options) describe() string {
	what, where := fmt.Sprintf("Workload %s (seed %d)", o.workload, o.seed), "the in-process cache"
	if o.trace != "" {
		what = "Trace " + filepath.Base(o.trace)
	}
	if o.target != nil {
		where = o.target.String()
	} else if len(o.cache.Faults.Faults) > 0 {
		where += " with disk faults (" + o.config["fault"] + ")"
	}
	return fmt.Sprintf("%s on %s: %v", what, where, o.plan)
}
