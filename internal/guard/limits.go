package guard

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"net/http"
	"net/netip"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/limit"
	"github.com/weirproxy/weir/internal/template"
)

// A stage is when a limiter is charged.
type stage uint8

const (
	beforeAuth stage = iota // it goes by the address alone, so wrong guesses at a credential cost the guesser
	afterAuth               // so bad requests cost no one else
	afterBody
)

// limits are a route's limiters.
type limits struct {
	all     []limiter
	lasting bool  // some count a request until its response has been sent
	piece   int64 // how many bytes of a response to pay for at a time; zero without a bandwidth
}

type limiter struct {
	config.Limit
	stage   stage
	refs    []template.Ref
	pace    limit.Pace
	buckets *limit.Buckets // for a rate or a bandwidth
	counts  *limit.Counts  // for concurrency
}

const largestPiece = 64 << 10

func newLimits(route string, configured []config.Limit, params []string, keep *Keep) (l limits) {
	twins := map[string]int{}
	for _, cfg := range configured {
		// Counts survive a reload while their route, key and rate do.
		name := fmt.Sprintf("limit %s %q %v %v", route, cfg.Key, cfg.Rate, cfg.Bandwidth)
		twins[name]++
		name = fmt.Sprint(name, twins[name])
		key := cfg.Key.MustBind(params)
		one := limiter{Limit: cfg, stage: stageOf(key), refs: key.Refs()}
		switch {
		case cfg.Concurrent > 0:
			one.counts, l.lasting = kept(keep, name, func() *limit.Counts { return new(limit.Counts) }), true
		case cfg.Bandwidth.Amount > 0:
			one.pace = limit.Pace{Interval: cfg.Bandwidth.Interval(), Burst: int64(cfg.Burst)}
			tenthOfASecond := int64(1e8/one.pace.Interval) + 1
			l.piece, l.lasting = min(cmp.Or(l.piece, largestPiece), tenthOfASecond), true
		default:
			one.pace = limit.Pace{Interval: cfg.Rate.Interval(), Burst: int64(cfg.Burst)}
		}
		if one.counts == nil {
			one.buckets = kept(keep, name, limit.NewBuckets)
		}
		l.all = append(l.all, one)
	}
	return l
}

func stageOf(key template.Template) stage {
	switch {
	case key.Uses(template.Body):
		return afterBody
	case key.Uses(template.IP) && len(key.Refs()) == 1:
		return beforeAuth
	}
	return afterAuth
}

var keySeed = maphash.MakeSeed()

// keyOf returns the hash of a request's key. A client that leaves out part of the key is told apart by
// its address, so that it neither escapes the limit nor uses up that of others who do the same.
func (l *limiter) keyOf(req *exchange.Request) (uint64, error) {
	type part struct {
		earlier uint64
		text    string
		network [16]byte
	}
	var key uint64
	for _, ref := range l.refs {
		value, err := onlyValue(ref, req)
		switch {
		case err != nil:
			return 0, err
		case ref.Source != template.IP && value != "":
			key = maphash.Comparable(keySeed, part{earlier: key, text: withoutBearer(value)})
		default:
			key = maphash.Comparable(keySeed, part{earlier: key, network: network(req.Addr)})
		}
	}
	return max(key, 1), nil
}

// onlyValue refuses a request that could be counted under one value and served under another.
func onlyValue(ref template.Ref, req *exchange.Request) (first string, err error) {
	seen := false
	for value := range ref.Values(req) {
		switch {
		case !seen:
			first, seen = value, true
		case value == first:
		case ref.Source == template.Cookie: // browsers do send two of one name
			return "", nil
		default:
			return "", exchange.Refuse(http.StatusBadRequest, "%s is given more than once", ref.Name)
		}
	}
	return first, nil
}

// network returns what counts as one client: an IPv4 address, or the /64 that an IPv6 subscriber gets.
func network(addr netip.Addr) (bytes [16]byte) {
	if bytes = addr.As16(); addr.Is6() {
		clear(bytes[8:])
	}
	return bytes
}
