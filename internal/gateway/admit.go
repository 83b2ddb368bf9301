package gateway

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/route"
)

// identify gives the request an id: the client's own if it is plain enough to repeat, or a random one.
func identify(req *exchange.Request) {
	req.ID = req.Header.Get(exchange.RequestID)
	if req.ID != "" && len(req.ID) <= 128 && !strings.ContainsFunc(req.ID, isUnfitForID) {
		return
	}
	var random [16]byte
	binary.LittleEndian.PutUint64(random[:], rand.Uint64())
	binary.LittleEndian.PutUint64(random[8:], rand.Uint64())
	req.ID = req.Scratch.Keep(hex.AppendEncode(req.Scratch.Tail(), random[:]))
	req.Header.Set(exchange.RequestID, req.ID)
}

func isUnfitForID(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`"<>\`, c) }

// admit settles what the request is for and whom it is from, so that every later stage and the origin
// agree on both.
func admit(req *exchange.Request, trusted []config.Network) error {
	if err := route.CheckPath(req.Path()); err != nil {
		return exchange.Refuse(http.StatusBadRequest, "%v", err)
	}
	if req.Host != "" && !route.ValidHost(req.Host) {
		return exchange.Refuse(http.StatusBadRequest, "the Host field is not a host name")
	}
	req.Host = strings.ToLower(req.Host)
	req.Site = req.Host

	hop := req.IP
	req.Addr = req.Peer
	if req.Trusted = contains(trusted, req.Peer); req.Trusted {
		believe(req, trusted)
	} else {
		req.Header = slices.DeleteFunc(req.Header, exchange.Field.IsForwarding)
	}
	forward(req, hop)
	return nil
}

func contains(networks []config.Network, addr netip.Addr) bool {
	return slices.ContainsFunc(networks, func(n config.Network) bool { return n.Contains(addr) })
}

// believe reads what a trusted proxy says of the original request. The client is the last address that
// is not itself a trusted proxy: whatever comes before that, the client may have made up.
func believe(req *exchange.Request, trusted []config.Network) {
	found := false
	for hop := range req.Header.List(exchange.ForwardedFor) {
		text := route.Hostname(hop)
		if strings.Count(hop, ":") > 1 && hop[0] != '[' {
			text = hop
		}
		addr, err := netip.ParseAddr(strings.Trim(text, "[]"))
		addr = addr.Unmap().WithZone("")
		if err != nil {
			req.IP, req.Addr, found = "unknown", netip.Addr{}, true
		} else if !found || !contains(trusted, addr) {
			req.IP, req.Addr, found = req.Scratch.Keep(addr.AppendTo(req.Scratch.Tail())), addr, true
		}
	}
	for scheme := range req.Header.List(exchange.ForwardedProto) {
		if strings.EqualFold(scheme, "https") {
			req.Scheme = "https"
		}
		break
	}
	for host := range req.Header.List(exchange.ForwardedHost) {
		if route.ValidHost(host) {
			req.Site = strings.ToLower(host)
		}
		break
	}
}

// forward adds this hop to the forwarding fields.
func forward(req *exchange.Request, hop string) {
	if req.Trusted {
		chain := req.Scratch.Tail()
		for earlier := range req.Header.Values(exchange.ForwardedFor) {
			chain = append(append(chain, earlier...), ", "...)
		}
		hop = req.Scratch.Keep(append(chain, hop...))
		req.Header.Del(exchange.ForwardedFor)
	}
	req.Header.Add(exchange.ForwardedFor, hop)
	if !req.Trusted || !req.Header.Has(exchange.ForwardedProto) {
		req.Header.Add(exchange.ForwardedProto, req.Scheme)
	}
	if req.Site != "" && (!req.Trusted || !req.Header.Has(exchange.ForwardedHost)) {
		req.Header.Add(exchange.ForwardedHost, req.Site)
	}
}
