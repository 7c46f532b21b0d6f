package watch

import (
	"cmp"
	"flag"
	"io"
	"math"
	"net"
	"strings"
	"time"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
	"github.com/tierstat/tierstat/cmd/tierstat/internal/recording"
	"github.com/tierstat/tierstat/cmd/tierstat/internal/sizing"
	"github.com/tierstat/tierstat/kvevents"
)

const usage = `Usage: tierstat watch [flags] ENGINE ...

Follows running vLLM or SGLang engines. It prints the hit rate by tier, why the
rest was computed and what to change, and serves the same as a page and to Prometheus.

An ENGINE is one of:
  http://HOST:PORT      its /metrics, and its KV events at port 5557 of that host
  dns+http://NAME:PORT  every address of that name, as pods come and go
  tcp://HOST:PORT       its KV events alone, which give no hit rate
  FILE or FOLDER        recordings; it prints their figures and exits

` + howToPublish

const (
	vllmFlag     = `--kv-events-config '{"enable_kv_cache_events":true,"publisher":"zmq"}'`
	sglangFlag   = `--kv-events-config '{"publisher":"zmq"}'`
	howToPublish = `An engine publishes events on port 5557, plus its data-parallel rank, when started with:
  vLLM:   ` + vllmFlag + `
  SGLang: ` + sglangFlag
)

type options struct {
	inputs
	listen      string
	serve       bool
	every, poll time.Duration
	resolver    string
	record      string
	recordLimit int64
	maxEngines  int
	// settings has only what the flags gave, because a recording supplies the rest.
	settings recording.Settings
}

func parseOptions(args []string, help io.Writer) (o options, err error) {
	var sizes sizing.Flags
	var places placeFlags
	flags := flag.NewFlagSet("watch", flag.ContinueOnError)
	sizes.Register(flags)
	flags.StringVar(&o.listen, "listen", "127.0.0.1:2112", "the `address` that serves the page and /metrics; empty for none")
	flags.BoolVar(&o.serve, "serve", false, "after reading files, serve their page at -listen until Ctrl-C")
	flags.Var(&places.events, "events", "where the URLs' engines publish: a `port`, a list with one endpoint for each URL, or none (default 5557)")
	flags.Var(&places.binds, "bind", "an `endpoint` to bind for engines that connect: 5557 on loopback, or tcp://*:5557 on every interface")
	flags.Var(&places.replays, "replay", "where to ask for missed batches: the `port` in every engine's replay_endpoint, or a list with one endpoint for each engine")
	flags.DurationVar(&o.every, "every", 10*time.Second, "how often to print the tables that changed; 0 prints them only at the end")
	flags.DurationVar(&o.poll, "poll", 2*time.Second, "how often to read each engine's /metrics, and to look up a dns+ name")
	flags.StringVar(&o.resolver, "resolver", "", "the `HOST:PORT` of a name server to ask in place of the system's")
	flags.StringVar(&o.record, "record", "", "a `folder` in which to keep the engines' batches and counts, without token ids")
	o.recordLimit = 1 << 30
	flags.Func("record-limit", "the most `bytes` that -record keeps; it deletes its oldest files (default 1GiB)", func(text string) error {
		size, err := sizing.ParseSize(text)
		o.recordLimit = size.Bytes(1)
		return err
	})
	flags.IntVar(&o.maxEngines, "max-engines", 1024, "the most engines to follow")
	maxBlocks := flags.Int("max-blocks", kvevents.DefaultMaxBlocks, "the most blocks to remember for one engine")
	operands, err := cli.Parse(flags, args, usage, help)
	if *maxBlocks != kvevents.DefaultMaxBlocks {
		o.settings.MaxBlocks = *maxBlocks
	}
	_, _, resolverErr := net.SplitHostPort(o.resolver)
	switch {
	case err != nil:
		return o, err
	case o.every < 0:
		return o, cli.Usagef("-every cannot be negative")
	case o.poll <= 0:
		return o, cli.Usagef("-poll must be above zero")
	case o.maxEngines < 1 || *maxBlocks < 1:
		return o, cli.Usagef("-max-engines and -max-blocks must be at least 1")
	case o.recordLimit < recording.MinLimit:
		return o, cli.Usagef("-record-limit must be at least 1MiB")
	case o.resolver != "" && resolverErr != nil:
		return o, cli.Usagef("-resolver wants HOST:PORT, such as 10.96.0.10:53")
	}
	if o.inputs, err = parseInputs(operands, places); err != nil {
		return o, err
	}
	switch n := len(o.urls) + len(o.endpoints); {
	case n > o.maxEngines:
		return o, cli.Usagef("%d endpoints are more than -max-engines, which is %d", n, o.maxEngines)
	case len(o.files) > 0 && o.record != "":
		return o, cli.Usagef("-record is for running engines, not for files")
	case o.serve && o.listen == "":
		return o, cli.Usagef("-serve needs an address at -listen")
	}
	return o, o.setSizes(&sizes)
}

func (o *options) setSizes(flags *sizing.Flags) error {
	model, err := flags.Model()
	if err != nil {
		return err
	}
	o.settings.TokenBytes = model.TokenBytes
	for _, size := range flags.Sizes {
		switch count := size.Blocks(1); {
		case !(sizing.Sizes{size}).InBytes():
			o.settings.CurveBlocks = append(o.settings.CurveBlocks, int(min(count, math.MaxInt)))
		case count < model.TokenBytes:
			return cli.Usagef("the size %s is less than one token, which is %d bytes", size, model.TokenBytes)
		default:
			o.settings.CurveBytes = append(o.settings.CurveBytes, count)
		}
	}
	if _, err := kvevents.NewObserver(o.config(recording.Settings{})); err != nil {
		return cli.Usagef("-sizes: %w", err)
	}
	return nil
}

// config returns what the flags say, and where they are silent, what was recorded.
func (o *options) config(recorded recording.Settings) kvevents.Config {
	curve := o.settings
	if len(curve.CurveBlocks)+len(curve.CurveBytes) == 0 {
		curve = recorded
	}
	return kvevents.Config{
		CurveBlocks: curve.CurveBlocks, CurveBytes: curve.CurveBytes,
		TokenBytes: cmp.Or(o.settings.TokenBytes, recorded.TokenBytes), MaxBlocks: cmp.Or(o.settings.MaxBlocks, recorded.MaxBlocks),
	}
}

// list is a flag that may be repeated, or have commas between its items.
type list []string

func (l *list) Set(text string) error {
	*l = append(*l, split(text)...)
	return nil
}

func (l list) String() string { return strings.Join(l, ",") }

func split(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(", \t\r\n\uFEFF", r) })
}
