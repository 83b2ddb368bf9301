package upstream

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/breaker"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

// Status returns a snapshot of the upstream.
func (u *Upstream) Status() client.UpstreamStatus {
	v := u.view.Load()
	status := client.UpstreamStatus{
		Name: u.metrics.Name, Retries: u.metrics.Retries.Load(), Shed: u.metrics.Shed(),
		Breaker: u.breaker.State(time.Now()).String(), Pool: u.bulkhead.Status(), Latency: u.metrics.Latency(),
	}
	status.Requests, status.Errors = u.metrics.Totals()
	if v.config.Breaker.Off {
		status.Breaker = "off"
	}
	for _, m := range v.members {
		s := client.ServerStatus{
			URL: m.name, Weight: m.weight, Health: "up", Drained: m.drained, Active: int(m.active.Load()), Idle: m.idleCount(),
		}
		if m.address != m.url.Address {
			s.Address = m.address.String()
		}
		if m.checked() != passing {
			s.Health = "down"
		} else if m.passive.IsOpen() && len(v.members) > 1 {
			s.Health = "ejected"
		}
		status.Servers = append(status.Servers, s)
	}
	return status
}

// Change resizes the pool, drains servers, or both. An error is the caller's fault, and nothing has changed.
func (u *Upstream) Change(change client.UpstreamChange) (err error) {
	if change.Drain == nil && (change.Pool == nil || *change.Pool == client.PoolChange{}) {
		return errors.New(`name a change, such as {"pool": {"max": 64}} or {"drain": ["http://10.0.0.5:9000"]}`)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	pool, drained := u.pool, u.drained
	if change.Pool != nil {
		if pool, err = pool.With(*change.Pool); err != nil {
			return err
		}
	}
	if change.Drain != nil {
		if drained, err = u.locate(change.Drain); err != nil {
			return err
		}
	}
	u.pool, u.drained = pool, drained
	u.arrange()
	u.log().Info("upstream changed", "max", pool.Max, "queue", pool.Queue, "idle", pool.Idle, "drained", drained)
	return nil
}

// locate returns the addresses of servers that are named by their URLs or addresses.
func (u *Upstream) locate(names []string) (found []config.Address, err error) {
	for _, name := range names {
		var url config.ServerURL
		if url.UnmarshalText([]byte(name)) != nil && url.UnmarshalText([]byte("http://"+name)) != nil || !u.has(url.Address) {
			var known []string
			for _, listed := range u.config.Servers {
				known = append(known, listed.URL.String())
			}
			return nil, fmt.Errorf("drain: %.200q is not a server of %s; its servers are %s", name, u.metrics.Name, strings.Join(known, ", "))
		}
		if !slices.Contains(found, url.Address) {
			found = append(found, url.Address)
		}
	}
	return found, nil
}

func (u *Upstream) has(address config.Address) bool {
	return slices.ContainsFunc(u.view.Load().members, func(m member) bool { return m.isAt(address) })
}

// IsFailing reports whether the breaker is open.
func (u *Upstream) IsFailing() bool { return u.breaker.IsOpen() }

// IsResting reports whether the breaker would refuse the request now.
func (u *Upstream) IsResting(req *exchange.Request) bool {
	return u.IsFailing() && u.breaker.IsResting(breaker.TargetOf(req.Method, req.Path()), time.Now())
}
