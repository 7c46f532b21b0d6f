package target

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
)

// Endpoint is the base URL of a server. Its credentials are added to a request
// as it leaves, so no log line or error can repeat them.
type Endpoint struct {
	// Public is the URL without its user, password and query.
	Public *url.URL
	user   *url.Userinfo
	query  string
}

// ParseEndpoint reads an http or https URL. Its error does not quote the text.
func ParseEndpoint(text string) (*Endpoint, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	// An @ after the host is the sign of a password with a / ? or # in it.
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" ||
		u.User == nil && strings.Contains(text, "@") || strings.Contains(u.Path, "@") {
		return nil, errors.New("want a URL such as http://127.0.0.1:2112, with any special characters of a password percent-encoded")
	}
	return &Endpoint{&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}, u.User, u.RawQuery}, nil
}

// String returns the public URL.
func (e *Endpoint) String() string { return e.Public.String() }

func (e *Endpoint) hasSecrets() bool { return e.user != nil || e.query != "" }

// Client returns a client that keeps up to the given number of connections
// open. It follows no redirect, so the credentials reach no other host.
func (e *Endpoint) Client(connections int) *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = connections, connections
	return &http.Client{
		Transport:     signer{e, transport},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type signer struct {
	endpoint *Endpoint
	*http.Transport
}

func (s signer) RoundTrip(request *http.Request) (*http.Response, error) {
	if e := s.endpoint; e.hasSecrets() {
		request = request.Clone(request.Context())
		request.URL.RawQuery = strings.Trim(request.URL.RawQuery+"&"+e.query, "&")
		if e.user != nil {
			password, _ := e.user.Password()
			request.SetBasicAuth(e.user.Username(), password)
		}
	}
	return s.Transport.RoundTrip(request)
}
