package node

import (
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/wire"
)

type listener struct {
	net.Listener
	address config.Address // as configured
}

// listeners is a set of open sockets. A reload keeps those whose address stays.
type listeners []listener

// open returns the listeners for these addresses. After an error it returns those opened so far.
func (current listeners) open(key string, addresses []config.Address) (next listeners, err error) {
	for _, address := range addresses {
		l := listener{address: address}
		if i := slices.IndexFunc(current, func(l listener) bool { return l.address == address }); i >= 0 {
			l = current[i]
		} else if l.Listener, err = wire.Listen(address); err != nil {
			return next, fmt.Errorf("%s: %w", key, err)
		}
		next = append(next, l)
	}
	return next, nil
}

func (current listeners) closeExcept(kept listeners) {
	for _, l := range current {
		if !slices.Contains(kept, l) {
			l.Close()
		}
	}
}

// handOver serves the listeners that are new in next, and closes those that it lacks.
func (current *listeners) handOver(next listeners, serve func(net.Listener)) {
	for _, l := range next {
		if !slices.Contains(*current, l) {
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
		bound = append(bound, config.Address{Network: l.address.Network, Addr: l.Addr().String()}.String())
	}
	return bound
}

// ownHost returns the Host that a client on this machine would send to the first listener.
func (current listeners) ownHost() string {
	bound, ok := current[0].Addr().(*net.TCPAddr)
	if !ok {
		return "localhost"
	}
	host, _, _ := net.SplitHostPort(current[0].address.Addr) // checked when it was configured
	if bound.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, strconv.Itoa(bound.Port))
}
