package node

import (
	"fmt"
	"net"
	"slices"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/wire"
)

type listener struct {
	*wire.Listener
	address config.Listener // as configured
}

// listeners is a set of open sockets. A reload keeps those whose address stays, with or without TLS.
type listeners []listener

// open returns the listeners for these addresses. After an error it returns those opened so far.
func (current listeners) open(key string, addresses []config.Listener) (next listeners, err error) {
	for _, address := range addresses {
		l := listener{address: address}
		if l.Listener = current.spare(address, addresses, next); l.Listener == nil {
			if l.Listener, err = wire.Listen(address.Address); err != nil {
				return next, fmt.Errorf("%s: %w", key, err)
			}
		}
		next = append(next, l)
	}
	return next, nil
}

// spare returns an open socket for the address, or nil. Only with port 0 can there be several.
func (current listeners) spare(address config.Listener, wanted []config.Listener, taken listeners) *wire.Listener {
	for _, l := range current {
		flipped := l.address.Address == address.Address && !slices.Contains(wanted, l.address)
		if (l.address == address || flipped) && !taken.has(l) {
			return l.Listener
		}
	}
	return nil
}

func (current listeners) has(l listener) bool {
	return slices.ContainsFunc(current, func(own listener) bool { return own.Listener == l.Listener })
}

func (current listeners) closeExcept(kept listeners) {
	for _, l := range current {
		if !kept.has(l) {
			l.Close()
		}
	}
}

// handOver serves the listeners that are new in next, and closes those that it lacks.
func (current *listeners) handOver(next listeners, serve func(net.Listener)) {
	for _, l := range next {
		l.TLS.Store(l.address.TLS)
		if !current.has(l) {
			serve(l.Listener)
		}
	}
	current.closeExcept(next)
	*current = next
}

// addresses returns where the listeners are bound, which tells the port that ":0" got.
func (current listeners) addresses() []string {
	var bound []string
	for _, l := range current {
		l.address.Addr = l.Addr().String()
		bound = append(bound, l.address.String())
	}
	return bound
}

func (current listeners) ownHost() string {
	return localHost(current[0].address.Address, current[0].Addr().String())
}
