package watch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/enginepage"
)

// service follows every address of a name, as Kubernetes gives them for a headless service.
type service struct {
	engineURL
	*watcher

	mu      sync.Mutex
	trouble error // with the last lookup, or nil
}

// pod is one address that is being followed.
type pod struct {
	stop    context.CancelFunc
	stopped chan struct{}
}

func (s *service) follow(ctx context.Context) {
	pods := map[netip.Addr]pod{}
	for ; ctx.Err() == nil; pause(ctx, s.poll) {
		addresses, err := s.lookUp(ctx)
		if ctx.Err() != nil {
			return
		}
		s.setTrouble(err)
		// A name server that fails says nothing about the pods.
		if dns := new(net.DNSError); errors.As(err, &dns) && !dns.IsNotFound {
			continue
		}
		for ip, p := range pods {
			if _, kept := slices.BinarySearchFunc(addresses, ip, netip.Addr.Compare); !kept {
				p.stop()
				<-p.stopped
				delete(pods, ip)
				s.note(fmt.Sprintf("%s has gone", ip))
			}
		}
		for _, ip := range addresses {
			if _, known := pods[ip]; !known && len(pods) < s.roster.maxEngines {
				if p, started := s.start(ctx, ip); started {
					pods[ip] = p
				}
			}
		}
	}
}

// start follows an address, unless another name or URL has led to it already.
func (s *service) start(ctx context.Context, ip netip.Addr) (p pod, started bool) {
	t := s.newTarget(s.at(ip.String()))
	if !s.targets.add(t.String(), t) {
		return p, false
	}
	s.note(fmt.Sprintf("found %s", ip))
	ctx, stop := context.WithCancel(ctx)
	p = pod{stop, make(chan struct{})}
	s.running.Go(func() {
		defer close(p.stopped)
		t.follow(ctx)
	})
	return p, true
}

// lookUp returns the name's addresses in order. Past -max-engines, it returns an error with them.
func (s *service) lookUp(ctx context.Context) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, enginepage.Patience)
	defer cancel()
	addresses, err := s.dialer.Resolver.LookupNetIP(ctx, "ip", s.host)
	if err != nil {
		return nil, err
	}
	for i, ip := range addresses {
		addresses[i] = ip.Unmap()
	}
	// In a dual-stack cluster each pod has an address of both kinds.
	if slices.ContainsFunc(addresses, netip.Addr.Is4) {
		addresses = slices.DeleteFunc(addresses, netip.Addr.Is6)
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	if addresses = slices.Compact(addresses); len(addresses) > s.roster.maxEngines {
		err = fmt.Errorf("it has %d addresses, and -max-engines is %d", len(addresses), s.roster.maxEngines)
	}
	return addresses, err
}

func (s *service) setTrouble(err error) {
	if dns := new(net.DNSError); errors.As(err, &dns) && dns.IsNotFound {
		err = errors.New("the name has no address yet; a headless service lists only pods that are ready")
	} else if errors.As(err, &dns) {
		err = fmt.Errorf("the name cannot be looked up, so its engines stay as they were: %s", dns.Err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && s.trouble == nil {
		s.note(err.Error())
	}
	s.trouble = err
}

func (s *service) state() (trouble error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.trouble
}

func (s *service) note(text string) { s.log.about(s.String(), text) }

// resolverAt returns a resolver that asks one server, or the system's own for an empty address.
func resolverAt(server string) *net.Resolver {
	// Without StrictErrors, a lost answer for IPv4 would look like pods that have gone.
	resolver := &net.Resolver{StrictErrors: true}
	if server != "" {
		resolver.PreferGo = true
		resolver.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, server)
			if err == nil { // The resolver would wait out its time-out for a lookup that was called off.
				context.AfterFunc(ctx, func() { conn.Close() })
			}
			return conn, err
		}
	}
	return resolver
}
