package upstream

import (
	"context"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
)

const (
	lookupTimeout = 5 * time.Second
	// retryLookup is the longest wait after a look-up that has failed.
	retryLookup = time.Second
)

// An answer is what is known of a name.
type answer struct {
	addrs   []netip.Addr // the last that it had, sorted
	failing bool
}

// nameOf returns the name in a URL, if it has one that DNS could answer for. Each of localhost's
// addresses is the same server, so that is left to the dialer, which finds the one that listens.
func nameOf(url config.ServerURL) (name, port string, ok bool) {
	name, port, _ = net.SplitHostPort(url.Addr) // ServerURL has joined them
	_, notAnAddress := netip.ParseAddr(name)
	return name, port, url.Network == "tcp" && notAnAddress != nil && !strings.EqualFold(name, "localhost")
}

// addressesOf returns where a URL's servers are, and whether they are of both IP versions. Until a name
// has been resolved, it stands for itself.
func (u *Upstream) addressesOf(url config.ServerURL) (all []config.Address, dual bool) {
	name, port, _ := nameOf(url)
	addrs := u.answers[name].addrs
	if len(addrs) == 0 {
		return []config.Address{url.Address}, false
	}
	for _, addr := range addrs {
		all = append(all, config.Address{Network: "tcp", Addr: net.JoinHostPort(addr.String(), port)})
	}
	return all, addrs[0].Is4() != addrs[len(addrs)-1].Is4()
}

func resolverFor(cfg config.DNS) *net.Resolver {
	resolver := &net.Resolver{StrictErrors: true} // or half an answer could pass for the whole
	if cfg.Resolver.IsValid() {
		resolver.PreferGo = true
		resolver.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, cfg.Resolver.String())
		}
	}
	return resolver
}

// watchNames starts the look-ups for the configuration, in place of any earlier ones.
func (u *Upstream) watchNames() {
	u.stopDNS()
	ctx, stop := context.WithCancel(context.Background())
	u.stopDNS = stop
	names, cfg := map[string]bool{}, u.config.DNS
	for _, listed := range u.config.Servers {
		if name, _, ok := nameOf(listed.URL); ok && !names[name] {
			names[name] = true
			u.workers.Go(func() { u.follow(ctx, name, cfg) })
		}
	}
	maps.DeleteFunc(u.answers, func(name string, _ answer) bool { return !names[name] })
}

func (u *Upstream) follow(ctx context.Context, name string, cfg config.DNS) {
	for resolver, wait := resolverFor(cfg), time.Duration(0); clock.Sleep(ctx, wait, nil); {
		limited, cancel := context.WithTimeout(ctx, lookupTimeout)
		addrs, err := resolver.LookupNetIP(limited, "ip", name)
		cancel()
		wait = cfg.Every
		if err != nil {
			wait = min(wait, retryLookup)
		}
		u.learn(ctx, name, addrs, err)
	}
}

func (u *Upstream) learn(ctx context.Context, name string, addrs []netip.Addr, err error) {
	for i := range addrs {
		addrs[i] = addrs[i].Unmap()
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	addrs = slices.Compact(addrs)

	u.mu.Lock()
	defer u.mu.Unlock()
	switch old := u.answers[name]; {
	case ctx.Err() != nil:
	case err != nil && !old.failing:
		u.answers[name] = answer{old.addrs, true}
		u.log().Warn("name does not resolve", "name", name, "keeping", old.addrs, "error", err.Error())
	case err == nil && (old.failing || !slices.Equal(addrs, old.addrs)):
		u.answers[name] = answer{addrs: addrs}
		u.log().Info("name resolved", "name", name, "addresses", addrs)
		u.arrange()
	}
}
