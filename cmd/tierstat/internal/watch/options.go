package watch

import (
	"flag"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
	"github.com/tierstat/tierstat/cmd/tierstat/internal/sizing"
	"github.com/tierstat/tierstat/kvevents"
)

const usage = `Usage: tierstat watch [flags] tcp://HOST:PORT ...

Follows the KV cache events of running vLLM or SGLang engines. It prints how
full each tier is, what the lower tiers save, why blocks are computed again and
what other sizes would save, and serves the same to Prometheus.

` + howToPublish

const howToPublish = `An engine publishes events on port 5557, plus its data-parallel rank, when started with:
  vLLM:   --kv-events-config '{"enable_kv_cache_events":true,"publisher":"zmq"}'
  SGLang: --kv-events-config '{"publisher":"zmq"}'`

type options struct {
	endpoints  []endpoint
	listen     string
	every      time.Duration
	maxEngines int
	observer   kvevents.Config
}

func parseOptions(args []string, help io.Writer) (o options, err error) {
	var sizes sizing.Flags
	var binds, replays list
	flags := flag.NewFlagSet("watch", flag.ContinueOnError)
	sizes.Register(flags)
	flags.StringVar(&o.listen, "listen", "127.0.0.1:2112", "the `address` that serves /metrics; empty for none")
	flags.Var(&binds, "bind", "an `endpoint` to bind for engines that connect: 5557 on loopback, or tcp://*:5557 on every interface")
	flags.Var(&replays, "replay", "where to ask for missed batches: the `port` in every engine's replay_endpoint, or a list with one endpoint for each engine")
	flags.DurationVar(&o.every, "every", 10*time.Second, "how often to print the tables that changed; 0 prints them only at the end")
	flags.IntVar(&o.maxEngines, "max-engines", 1024, "the most engines to follow")
	flags.IntVar(&o.observer.MaxBlocks, "max-blocks", kvevents.DefaultMaxBlocks, "the most blocks to remember for one engine")
	connects, err := cli.Parse(flags, args, usage, help)
	switch {
	case err != nil:
		return o, err
	case o.every < 0:
		return o, cli.Usagef("-every cannot be negative")
	case o.maxEngines < 1 || o.observer.MaxBlocks < 1:
		return o, cli.Usagef("-max-engines and -max-blocks must be at least 1")
	}
	if err := o.setEndpoints(split(strings.Join(connects, ",")), binds, replays); err != nil {
		return o, err
	}
	return o, o.setSizes(&sizes)
}

func (o *options) setEndpoints(connects, binds, replays []string) error {
	switch n := len(connects) + len(binds); {
	case n == 0:
		return cli.Usagef("name an engine's endpoint, such as tcp://127.0.0.1:5557, or give -bind")
	case n > o.maxEngines:
		return cli.Usagef("%d endpoints are more than -max-engines, which is %d", n, o.maxEngines)
	}
	for i, text := range slices.Concat(connects, binds) {
		e, err := parseEndpoint(text, i >= len(connects))
		if err != nil {
			return err
		}
		if slices.ContainsFunc(o.endpoints, func(other endpoint) bool { return other.address == e.address }) {
			return cli.Usagef("%s is named twice, which would count its engine twice", e.address)
		}
		o.endpoints = append(o.endpoints, e)
	}
	if len(replays) == 0 {
		return nil
	}
	if port, err := strconv.ParseUint(replays[0], 10, 16); err == nil && port > 0 && len(replays) == 1 {
		for i, e := range o.endpoints {
			if e.network != "tcp" {
				return cli.Usagef("%s has no host, so -replay needs a whole endpoint", e.address)
			}
			o.endpoints[i].replayPort = int(port)
		}
		return nil
	}
	if len(replays) != len(connects) {
		return cli.Usagef("-replay takes one port, or an endpoint for each of the %d engines to connect to; got %d endpoints", len(connects), len(replays))
	}
	for i, text := range replays {
		e, err := parseEndpoint(text, false)
		if err != nil {
			return err
		}
		o.endpoints[i].replay = e.address
	}
	return nil
}

func (o *options) setSizes(flags *sizing.Flags) error {
	model, err := flags.Model()
	if err != nil {
		return err
	}
	o.observer.TokenBytes = model.TokenBytes
	for _, size := range flags.Sizes {
		switch count := size.Blocks(1); {
		case !(sizing.Sizes{size}).InBytes():
			o.observer.CurveBlocks = append(o.observer.CurveBlocks, int(min(count, math.MaxInt)))
		case count < model.TokenBytes:
			return cli.Usagef("the size %s is less than one token, which is %d bytes", size, model.TokenBytes)
		default:
			o.observer.CurveBytes = append(o.observer.CurveBytes, count)
		}
	}
	if _, err := kvevents.NewObserver(o.observer); err != nil {
		return cli.Usagef("-sizes: %w", err)
	}
	return nil
}

// list is a flag that may be repeated, or have commas between its items.
type list []string

func (l *list) Set(text string) error {
	*l = append(*l, split(text)...)
	return nil
}

func (l list) String() string { return strings.Join(l, ",") }

func split(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(", \t\r\n", r) })
}
