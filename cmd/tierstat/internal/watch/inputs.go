package watch

import (
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
)

const (
	defaultEventPort = 5557
	howToMoveReplay  = "each rank adds its number to both ports, so move the engine's replay_endpoint to one such as 5657"
)

// inputs are what the command line says to follow: either files, or the others.
type inputs struct {
	urls      []engineURL
	endpoints []endpoint
	// bindsForURL is whether the engines that connect to us are the ranks of the one URL.
	bindsForURL bool
	files       []string
}

// placeFlags say where engines' sockets are.
type placeFlags struct{ events, binds, replays list }

func parseInputs(operands []string, flags placeFlags) (in inputs, err error) {
	var engines []string
	for _, operand := range operands {
		if isPath(operand) {
			in.files = append(in.files, operand)
		} else {
			engines = append(engines, split(operand)...)
		}
	}
	switch live := len(engines) + len(flags.binds); {
	case live+len(in.files) == 0:
		return in, cli.Usagef("name an engine, such as http://127.0.0.1:8000, or a recording, or give -bind")
	case len(in.files) > 0 && live+len(flags.events)+len(flags.replays) > 0:
		return in, cli.Usagef("%q is taken for a file, and files cannot be mixed with running engines or their flags", in.files[0])
	}
	replays, err := parseReplays(flags.replays, len(engines), len(flags.binds))
	if err != nil {
		return in, err
	}
	for i, text := range slices.Concat(engines, flags.binds) {
		if binds := i >= len(engines); isURL(text) && !binds {
			err = in.addURL(text, replays[i])
		} else {
			err = in.addEndpoint(text, binds, replays[i])
		}
		if err != nil {
			return in, err
		}
	}
	if err := in.placeEvents(flags); err != nil {
		return in, err
	}
	return in, in.checkClashes()
}

// isPath tells a file from a list of engines, which may be as short as a port.
func isPath(operand string) bool {
	engines := split(operand)
	if len(engines) == 0 || strings.Contains(operand, "://") {
		return false
	}
	if _, err := parseEndpoint(engines[0], false); err == nil {
		return false
	}
	_, err := os.Stat(operand)
	return err == nil || !strings.Contains(operand, ":")
}

// parseReplays returns a place for each engine to connect to, and then for each endpoint to bind.
func parseReplays(texts []string, engines, binds int) ([]replayPlace, error) {
	if port := onePort(texts); port > 0 || len(texts) == 0 {
		return slices.Repeat([]replayPlace{{port: port}}, engines+binds), nil
	}
	if len(texts) != engines {
		return nil, cli.Usagef("-replay takes one port, or an endpoint for each of the %d engines to connect to; got %d endpoints", engines, len(texts))
	}
	places := make([]replayPlace, engines+binds)
	for i, text := range texts {
		e, err := parseEndpoint(text, false)
		if err != nil {
			return nil, err
		}
		places[i].address = e.address
	}
	return places, nil
}

// onePort returns the port that is all of a list, or 0.
func onePort(texts []string) int {
	port, err := strconv.ParseUint(strings.Join(texts, ","), 10, 16)
	if err != nil {
		return 0
	}
	return int(port)
}

func (in *inputs) addURL(text string, replay replayPlace) error {
	u, err := parseURL(text)
	switch {
	case err != nil:
		return err
	case u.discovers && replay.address != (address{}):
		return cli.Usagef("%s stands for many engines, so -replay must be a port", u)
	case slices.ContainsFunc(in.urls, func(other engineURL) bool { return other.address().sameAs(u.address()) && other.prefix == u.prefix }):
		return cli.Usagef("%s is named twice, which would count its engine twice", u)
	}
	u.replay = replay
	in.urls = append(in.urls, u)
	return nil
}

func (in *inputs) addEndpoint(text string, binds bool, replay replayPlace) error {
	e, err := parseEndpoint(text, binds)
	e.replay = replay
	in.endpoints = append(in.endpoints, e)
	return err
}

// placeEvents says where each URL's engine publishes.
func (in *inputs) placeEvents(flags placeFlags) error {
	port := onePort(flags.events)
	switch {
	case len(in.urls) == 0 && len(flags.events) > 0:
		return cli.Usagef("-events goes with an engine's URL, such as http://127.0.0.1:8000")
	case len(in.urls) == 0 || slices.Equal(flags.events, []string{"none"}):
		return nil
	case len(flags.events) == 0 && len(flags.binds) > 0:
		if in.bindsForURL = len(in.urls) == 1 && !in.urls[0].discovers; !in.bindsForURL {
			return cli.Usagef("with -bind, watch cannot tell which URL an engine that connects belongs to: give one URL, or say with -events where the URLs' engines publish")
		}
		return nil
	case len(flags.events) == 0:
		port = defaultEventPort
	case port == 0:
		return in.listEvents(flags.events)
	}
	for i, u := range in.urls {
		first := address{"tcp", net.JoinHostPort(u.host, strconv.Itoa(port))}
		shared := slices.ContainsFunc(in.urls, func(other engineURL) bool {
			return other.page != u.page && address{"tcp", net.JoinHostPort(other.host, strconv.Itoa(port))}.sameAs(first)
		})
		if shared {
			in.urls[i].noEvents = "several engines share a host, so give -events a list with one endpoint for each URL"
		} else {
			in.urls[i].eventPort = port
		}
	}
	return nil
}

func (in *inputs) listEvents(texts []string) error {
	if len(texts) != len(in.urls) {
		return cli.Usagef("-events takes one port, or an endpoint for each of the %d URLs; got %d endpoints", len(in.urls), len(texts))
	}
	for i, text := range texts {
		// A bare port is on the engine's own host.
		if port := onePort([]string{text}); port > 0 {
			text = net.JoinHostPort(in.urls[i].host, text)
		}
		e, err := parseEndpoint(text, false)
		if err != nil {
			return err
		}
		if in.urls[i].discovers {
			return cli.Usagef("%s stands for many engines, so -events must be one port", in.urls[i])
		}
		in.urls[i].events = e.address
	}
	return nil
}

// checkClashes refuses sockets that are named twice, or for two jobs.
func (in *inputs) checkClashes() error {
	all := slices.Clone(in.endpoints)
	for _, u := range in.urls {
		if e, found := u.eventsOf(0, 0); found {
			all = append(all, e)
		}
	}
	events := map[string]bool{}
	for _, e := range all {
		if events[e.plainPlace()] {
			return cli.Usagef("%s is named twice, which would count its engine twice", e.address)
		}
		events[e.plainPlace()] = true
	}
	for _, e := range all {
		replay := e.replay.address
		if host, _, _ := net.SplitHostPort(e.place); e.replay.port > 0 {
			if e.network != "tcp" {
				return cli.Usagef("%s has no host, so -replay needs a whole endpoint", e.address)
			}
			replay = address{"tcp", net.JoinHostPort(host, strconv.Itoa(e.replay.port))}
		}
		if events[replay.plainPlace()] {
			return cli.Usagef("%s is named for both events and -replay; %s", replay, howToMoveReplay)
		}
	}
	return nil
}
