package guard

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"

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
	shared  Counter        // for a rate that all nodes count together
	name    string
	counts  *limit.Counts // for concurrency
}

// A Counter holds token buckets for several nodes. Its arguments are times in which tokens refill.
type Counter interface {
	// Take is ok also when it cannot tell.
	Take(bucket string, cost, capacity, patience time.Duration) (wait time.Duration, ok bool)
}

const largestPiece = 64 << 10

func newLimits(route string, configured []config.Limit, params []string, keep *Keep, counters func(store string) Counter) (l limits) {
	twins := map[string]int{}
	for _, cfg := range configured {
		// Counts survive a reload while their route, key and rate do.
		name := fmt.Sprintf("limit %s %q %v %v", route, cfg.Key, cfg.Rate, cfg.Bandwidth)
		twins[name]++
		name = fmt.Sprint(name, twins[name])
		key := cfg.Key.MustBind(params)
		one := limiter{Limit: cfg, stage: stageOf(key), refs: key.Refs(), name: name}
		if cfg.Store != "" {
			one.shared = counters(cfg.Store)
		}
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

// keyOf returns a request's key, in memory that is good until its scratch is next used. A client that
// leaves out part of the key is told apart by its address, so that it neither escapes the limit nor uses up
// that of others who do the same.
func (l *limiter) keyOf(req *exchange.Request) ([]byte, error) {
	key := req.Scratch.Tail()
	for _, ref := range l.refs {
		value, err := onlyValue(ref, req)
		if err != nil {
			return nil, err
		}
		value = withoutBearer(value)
		if ref.Source != template.IP && value != "" {
			key = append(binary.AppendUvarint(key, uint64(len(value))), value...)
		} else {
			address := network(req.Addr)
			key = append(append(key, 0), address[:]...)
		}
	}
	return key, nil
}

// take takes a request's token on this node, and then from the bucket that all nodes share. What this node
// alone refuses costs the store nothing, and if the store is gone, the count here is up to date.
func (l *limiter) take(key []byte, hash uint64) (wait time.Duration, ok bool) {
	if wait, ok = l.buckets.Take(hash, l.pace, 1, l.Delay); !ok || l.shared == nil {
		return wait, ok
	}
	sharedWait, ok := l.takeShared(key, 1)
	if !ok {
		l.buckets.Refund(hash, l.pace, 1)
	}
	return max(wait, sharedWait), ok
}

func (l *limiter) takeShared(key []byte, tokens time.Duration) (wait time.Duration, ok bool) {
	sum := sha256.Sum256(slices.Concat([]byte(l.name), []byte{0}, key))
	return l.shared.Take(base64.RawURLEncoding.EncodeToString(sum[:18]), tokens*l.pace.Cost(1), l.pace.Cost(l.pace.Burst), l.Delay)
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
	bytes = addr.As16()
	if addr.Is6() {
		clear(bytes[8:])
	}
	return bytes
}
