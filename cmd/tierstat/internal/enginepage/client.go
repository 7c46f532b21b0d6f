package enginepage

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

const (
	// Patience is how long a whole page may take.
	Patience = 5 * time.Second
	// maxPageBytes is some hundred ranks' worth.
	maxPageBytes = 64 << 20
)

// Client reads one engine's page. It connects to one place only: it uses no proxy, and follows no redirect.
type Client struct {
	url  string
	http http.Client
}

// NewClient returns a client that asks for page over the connections that dial makes.
func NewClient(page *url.URL, dial func(context.Context) (net.Conn, error)) *Client {
	return &Client{url: page.String(), http: http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext:            func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
			TLSClientConfig:        &tls.Config{MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout:    Patience,
			MaxResponseHeaderBytes: 64 << 10,
		},
	}}
}

// Close hangs up.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Read fetches the page. Its error says why it could not, in the same words each time, and without the URL's password.
func (c *Client) Read(ctx context.Context) (Page, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	page, err := c.read(ctx)
	var request *url.Error
	var network *net.OpError
	switch {
	case err == nil:
		return page, nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("it took longer than %v", Patience)
	case errors.As(err, new(*http.MaxBytesError)):
		err = fmt.Errorf("it is larger than %d MiB", maxPageBytes>>20)
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("it was cut off")
	case errors.As(err, &network):
		err = network.Err
	case errors.As(err, &request):
		err = request.Err
	}
	return Page{}, err
}

func (c *Client) read(ctx context.Context) (Page, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url, nil)
	if err != nil {
		return Page{}, err
	}
	request.Header.Set("Accept", "text/plain; version=0.0.4")
	request.Header.Set("User-Agent", "tierstat-watch")
	response, err := c.http.Do(request)
	if err != nil {
		return Page{}, err
	}
	defer response.Body.Close()
	status := fmt.Sprintf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	switch code := response.StatusCode; {
	case code == http.StatusOK:
		return Parse(http.MaxBytesReader(nil, response.Body, maxPageBytes))
	case code == http.StatusNotFound:
		return Page{}, fmt.Errorf("%s; SGLang serves it only with --enable-metrics", status)
	case code/100 == 3:
		return Page{}, fmt.Errorf("%s, a redirect to %.200q, which watch does not follow; give that address if it is the engine's", status, response.Header.Get("Location"))
	}
	return Page{}, errors.New(status)
}
