// Package compress chooses a content coding for each client, and encodes and decodes bodies.
package compress

import (
	"strconv"
	"strings"

	"github.com/weirproxy/weir/internal/exchange"
)

// A Coding is a content coding that weir can read. It writes Gzip and Zstd.
type Coding uint8

// The codings.
const (
	Identity Coding = iota
	Deflate
	Gzip
	Brotli
	Zstd
	codings
)

var names = [codings]string{"identity", "deflate", "gzip", "br", "zstd"}

func (c Coding) String() string { return names[c] }

func named(name string) (Coding, bool) {
	f := exchange.Field{Name: name}
	for c, known := range names {
		if f.Is(known) {
			return Coding(c), true
		}
	}
	return Gzip, f.Is("x-gzip")
}

// Of returns the coding of a response, and false if it is unknown or several are stacked.
func Of(header exchange.Header) (Coding, bool) {
	coding := Identity
	for name := range header.List("Content-Encoding") {
		next, known := named(name)
		if !known || coding != Identity {
			return Identity, false
		}
		coding = next
	}
	return coding, true
}

// Accept holds a client's weight for each coding, from 0 (refused) to 1000.
type Accept [codings]uint16

// Unless a client says otherwise, identity is acceptable, but as the last choice.
var identityOnly = Accept{Identity: 1}

// Accepted reads Accept-Encoding (RFC 9110, 12.5.3). Without one, only identity is accepted.
func Accepted(header exchange.Header) Accept {
	if !header.Has("Accept-Encoding") {
		return identityOnly
	}
	var accept Accept
	var listed [codings]bool
	others := identityOnly
	for member := range header.List("Accept-Encoding") {
		name, params, _ := strings.Cut(member, ";")
		if name = exchange.Trim(name); name == "*" {
			for c := range others {
				others[c] = weight(params)
			}
		} else if c, known := named(name); known {
			accept[c], listed[c] = weight(params), true
		}
	}
	for c := range accept {
		if !listed[c] {
			accept[c] = others[c]
		}
	}
	return accept
}

// weight reads "q=0.5". One that cannot be read refuses the coding.
func weight(params string) uint16 {
	if params == "" {
		return 1000
	}
	_, value, _ := strings.Cut(params, "=")
	if q, err := strconv.ParseFloat(exchange.Trim(value), 64); err == nil && q > 0 {
		return uint16(max(min(q, 1)*1000, 1))
	}
	return 0
}

// choose picks the coding that the client likes best among identity, the origin's, and weir's own if
// they are on offer. On a tie the origin's wins, since it costs no work, and then zstd.
func (a Accept) choose(origin Coding, own bool) Coding {
	best := Identity
	consider := func(c Coding) {
		if a[c] > 0 && a[c] >= a[best] {
			best = c
		}
	}
	if own {
		consider(Gzip)
		consider(Zstd)
	}
	if origin != Identity {
		consider(origin)
	}
	return best
}

// Relabel changes the header of a body in one coding to describe it in another.
func Relabel(resp *exchange.Response, from, to Coding) {
	if from == to {
		return
	}
	kept := resp.Header[:0]
	for _, f := range resp.Header {
		if f.Is("ETag") && !strings.HasPrefix(f.Value, "W/") {
			f.Value = resp.Scratch.Join("W/", f.Value) // a strong tag promises the same bytes
		}
		if !describesBytes(f) {
			kept = append(kept, f)
		}
	}
	resp.Header = kept
	if to != Identity {
		resp.Header.Add("Content-Encoding", to.String())
	}
}

func describesBytes(f exchange.Field) bool {
	return f.Is("Content-Encoding") || f.Is("Accept-Ranges") ||
		f.Is("Content-MD5") || f.Is("Content-Digest") || f.Is("Repr-Digest") || f.Is("Digest")
}

// AddVary marks a response as chosen by Accept-Encoding.
func AddVary(header *exchange.Header) {
	if !header.Lists("Vary", "Accept-Encoding") {
		header.Add("Vary", "Accept-Encoding")
	}
}
