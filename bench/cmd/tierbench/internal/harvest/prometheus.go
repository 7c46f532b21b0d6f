package harvest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

const (
	// answerTime is how long Prometheus gets for a trivial question.
	answerTime = 2 * time.Second
	// discoveryTime covers the 5 s in which a new Prometheus lists no target.
	discoveryTime = 7 * time.Second
	// listTime is how long it gets for one list of its targets, which may be long.
	listTime = 30 * time.Second
	// scrapeTime covers an interval of two minutes, twice Prometheus's default.
	scrapeTime = 130 * time.Second
	pollEvery  = 100 * time.Millisecond
)

// Prometheus reads a target's figures between two scrapes: one just before the
// run, and the first after it.
type Prometheus struct {
	api v1.API
	// scraped picks the target, and labels the tracker's series among its own.
	scraped, labels model.LabelSet
	baseline        model.Time
	// warnings are those that came with its answers, such as of a partial result.
	warnings []string
}

// Subject says whose series to read.
type Subject struct {
	// URL has the host and port that Prometheus scrapes.
	URL *url.URL
	// Instance, if set, picks the target by its instance label instead.
	Instance string
	// Labels are further labels that the series must have.
	Labels map[string]string
}

// Connect finds the subject among Prometheus's targets, then waits for a fresh
// scrape of it, so that no earlier traffic is counted. It calls waiting first.
func Connect(ctx context.Context, baseURL string, via *http.Client, subject Subject, waiting func()) (*Prometheus, error) {
	client, err := api.NewClient(api.Config{Address: baseURL, Client: via})
	if err != nil {
		return nil, err
	}
	p := &Prometheus{api: v1.NewAPI(client), labels: model.LabelSet{}}
	for name, value := range subject.Labels {
		p.labels[model.LabelName(name)] = model.LabelValue(value)
	}
	if p.scraped, err = p.find(ctx, subject); err != nil {
		return nil, err
	}
	if p.baseline, err = p.awaitScrape(ctx, waiting); err != nil {
		return nil, err
	}
	return p, nil
}

// Finish waits out one scrape, having called waiting, and returns the figures
// since Connect. An error that comes with figures says what they may lack.
func (p *Prometheus) Finish(ctx context.Context, waiting func()) (Figures, error) {
	end, err := p.awaitScrape(ctx, waiting)
	if err != nil {
		return Figures{}, err
	}
	// Raw samples give exact counts, where increase() would extrapolate.
	labels := p.scraped.Merge(p.labels)
	found := scrapes{start: p.baseline, end: end, targetLabels: p.scraped}
	found.fetch(func(name string, since model.Time) (some model.Matrix) {
		if err == nil {
			some, err = query[model.Matrix](ctx, p, fmt.Sprintf("%s%s[%dms]", name, selector(labels), end-since+1), end.Time(), time.Minute)
		}
		return some
	})
	if err != nil {
		return Figures{}, err
	}
	t := found.totals()
	if len(t.Tiers()) == 0 {
		return Figures{}, fmt.Errorf("it has no tracker's series with the labels %s", selector(labels))
	}
	if slices.Sort(p.warnings); len(p.warnings) > 0 {
		err = fmt.Errorf("they may be incomplete, because it warned: %.500s", strings.Join(slices.Compact(p.warnings), "; "))
	}
	figures := t.figures()
	figures.Incomplete = err != nil
	return figures, err
}

func (p *Prometheus) find(ctx context.Context, subject Subject) (model.LabelSet, error) {
	if _, err := p.now(ctx); err != nil {
		return nil, err
	}
	missing := fmt.Errorf("it does not scrape %s; if it knows the target by another name, give -prometheus-instance", cmp.Or(subject.Instance, subject.URL.Host))
	for start := time.Now(); ; {
		settled := time.Since(start) > discoveryTime
		targets, err := p.targets(ctx)
		if err != nil {
			return nil, err
		}
		// Only the first match is used, because two jobs that scrape one target would count it twice.
		for _, target := range targets {
			if subject.is(target) {
				// selector cannot write a name that needs quotes.
				maps.DeleteFunc(target.Labels, func(name model.LabelName, _ model.LabelValue) bool {
					return !model.LegacyValidation.IsValidLabelName(string(name))
				})
				return target.Labels, nil
			}
		}
		if len(targets) > 0 || settled {
			return nil, missing
		}
		if err := pause(ctx, pollEvery); err != nil {
			return nil, err
		}
	}
}

func (p *Prometheus) targets(ctx context.Context) ([]v1.ActiveTarget, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, listTime, fmt.Errorf("it did not list its targets within %v", listTime))
	defer cancel()
	targets, err := p.api.Targets(ctx)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return targets.Active, nil
}

func (s Subject) is(target v1.ActiveTarget) bool {
	if s.Instance != "" {
		return string(target.Labels[model.InstanceLabel]) == s.Instance
	}
	scraped, err := url.Parse(target.ScrapeURL)
	return err == nil && address(scraped) == address(s.URL)
}

// address is the same for the usual ways to write one host and port.
func address(u *url.URL) string {
	host := strings.ToLower(u.Hostname())
	if host == "127.0.0.1" || host == "::1" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	return net.JoinHostPort(host, cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

// awaitScrape returns the time of the first scrape that starts after the call.
func (p *Prometheus) awaitScrape(ctx context.Context, waiting func()) (model.Time, error) {
	after, err := p.now(ctx)
	if err != nil {
		return 0, err
	}
	waiting()
	ctx, cancel := context.WithTimeoutCause(ctx, scrapeTime, fmt.Errorf("it did not scrape the target within %v", scrapeTime))
	defer cancel()
	for {
		if err := pause(ctx, pollEvery); err != nil {
			return 0, err
		}
		up, err := query[model.Matrix](ctx, p, "up"+selector(p.scraped)+"[3m]", time.Time{}, 5*answerTime)
		if err != nil {
			return 0, err
		}
		for _, stream := range up {
			for _, scrape := range stream.Values {
				switch {
				case scrape.Timestamp <= after:
				case scrape.Value == 1:
					return scrape.Timestamp, nil
				case scrape.Timestamp.Sub(after) > answerTime: // an earlier failure may be due to the last of the load
					return 0, errors.New("its scrape of the target failed")
				}
			}
		}
	}
}

// now asks for Prometheus's time, because its clock may differ from ours.
func (p *Prometheus) now(ctx context.Context) (model.Time, error) {
	now, err := query[*model.Scalar](ctx, p, "time()", time.Time{}, answerTime)
	if err != nil {
		return 0, err
	}
	return now.Timestamp, nil
}

func query[Answer model.Value](ctx context.Context, p *Prometheus, promQL string, at time.Time, limit time.Duration) (answer Answer, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer within %v", limit))
	defer cancel()
	value, warnings, _, err := p.api.Query(ctx, promQL, at)
	p.warnings = append(p.warnings, warnings...)
	if err != nil {
		return answer, cmp.Or(context.Cause(ctx), err)
	}
	answer, ok := value.(Answer)
	if !ok {
		return answer, fmt.Errorf("unexpected kind of answer to %s", promQL)
	}
	return answer, nil
}

// selector relies on a label set printing its values as Go strings, whose
// escapes PromQL shares.
func selector(labels model.LabelSet) string { return labels.String() }
