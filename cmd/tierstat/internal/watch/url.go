package watch

import (
	"cmp"
	"net"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
)

// engineURL is an engine that is given by its URL, or a name whose every address is one.
type engineURL struct {
	// page is its /metrics, with any password and query that the user gave.
	page       *url.URL
	prefix     string // of the page's path
	host, port string
	// discovers is true of dns+http.
	discovers bool

	// Its events are at eventPort plus the rank on its host, or at events, or nowhere.
	eventPort int
	events    address
	// noEvents says why they are nowhere, unless the user chose so.
	noEvents string
	replay   replayPlace
}

func isURL(text string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(text), "://")
	scheme = strings.TrimPrefix(scheme, "dns+")
	return found && (scheme == "http" || scheme == "https")
}

func parseURL(text string) (u engineURL, err error) {
	page, err := url.Parse(text)
	if err != nil {
		// The text may hold a password, so it is not quoted.
		return u, cli.Usagef("a URL cannot be read: want http://HOST:PORT")
	}
	page.Scheme, u.discovers = strings.CutPrefix(page.Scheme, "dns+")
	u.host, u.port = strings.ToLower(page.Hostname()), cmp.Or(page.Port(), map[string]string{"http": "80", "https": "443"}[page.Scheme])
	port, err := strconv.ParseUint(u.port, 10, 16)
	if err != nil || port == 0 || u.host == "" || u.host == "*" || !utf8.ValidString(u.host) {
		return u, cli.Usagef("%q is not an engine's URL: want http://HOST:PORT", page.Redacted())
	}
	// People paste the page itself, or the base URL of an OpenAI client.
	path := strings.TrimRight(page.Path, "/")
	u.prefix = strings.TrimSuffix(strings.TrimSuffix(path, "/metrics"), "/v1")
	if !strings.HasSuffix(path, "/metrics") {
		page.Path, page.RawPath = u.prefix+"/metrics", ""
	}
	u.page, u.port = page, strconv.Itoa(int(port))
	return u, nil
}

// String names the engine, without a password or query.
func (u engineURL) String() string {
	name := (&url.URL{Scheme: u.page.Scheme, Host: u.address().place, Path: u.prefix}).String()
	if u.discovers {
		return "dns+" + name
	}
	return name
}

func (u engineURL) address() address { return address{"tcp", net.JoinHostPort(u.host, u.port)} }

// at returns the engine at one address of a name. Its page is still asked for by that name.
func (u engineURL) at(ip string) engineURL {
	u.host, u.discovers = ip, false
	return u
}

// eventsOf returns where a rank publishes, if the engine's lowest rank is first.
func (u engineURL) eventsOf(rank, first int) (e endpoint, found bool) {
	if e.address = u.events.plus(rank - first); u.eventPort > 0 {
		e.address = address{"tcp", net.JoinHostPort(u.host, strconv.Itoa(u.eventPort))}.plus(rank)
	}
	if e.replay.address = u.replay.plus(rank - first); u.replay.port > 0 {
		host := u.host
		if e.network == "tcp" {
			host, _, _ = net.SplitHostPort(e.place)
		}
		e.replay.address = address{"tcp", net.JoinHostPort(host, strconv.Itoa(u.replay.port))}.plus(rank)
	}
	return e, e.address != address{}
}

// instanceOf returns the host and port in an engine's URL, which is how Prometheus names a target. It is empty for others.
func instanceOf(endpoint string) string {
	if u, err := url.Parse(endpoint); err == nil && isURL(endpoint) {
		return escaped(u.Host)
	}
	return ""
}
