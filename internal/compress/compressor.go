package compress

import (
	"net/http"
	"slices"
	"sync"

	"github.com/maypok86/otter/v2"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

// A Compressor applies the compression settings.
type Compressor struct {
	config.Compress

	once   sync.Once
	recent *otter.Cache[uint64, *Forms] // see ApplyRecurring
}

// MayTransform reports whether weir may change the coding of a response with this header.
func MayTransform(header exchange.Header) bool { return !header.Lists("Cache-Control", "no-transform") }

// Suits reports whether the settings call for compressing a body of this length, which may be unknown.
func (c *Compressor) Suits(header exchange.Header, length int64) bool {
	if c.Off || length == 0 || length != exchange.Unknown && length < int64(c.MinSize) {
		return false
	}
	kind := header.MediaType()
	return kind != exchange.EventStream && !isPersonal(header) &&
		slices.ContainsFunc(c.Types, func(r config.MediaRange) bool { return config.Glob(r).Match(kind) })
}

// isPersonal reports whether a response may hold a secret, which its compressed length would leak to
// whoever can put text of their own beside it (BREACH).
func isPersonal(header exchange.Header) bool {
	for directive := range header.List("Cache-Control") {
		if exchange.HasPrefixFold(directive, "private") {
			return true
		}
	}
	return header.Has("Set-Cookie")
}

// Apply gives a response that is not from the cache a coding that the client accepts.
func (c *Compressor) Apply(req *exchange.Request, resp *exchange.Response) {
	if resp.Encoded || resp.Body.Length == 0 || exchange.HasNoBody(resp.Status) || resp.Status == http.StatusPartialContent {
		return
	}
	from, known := Of(resp.Header)
	accept := Accepted(req.Header)
	if from == Identity && accept == identityOnly && resp.Header.Lists("Cache-Control", "no-store") {
		return // nothing to do, and no cache further on to tell that there could have been
	}
	suits := c.Suits(resp.Header, resp.Body.Length)
	if !known || from != Identity && accept[from] > 0 || from == Identity && !suits && accept[Identity] > 0 || !MayTransform(resp.Header) {
		return
	}
	AddVary(&resp.Header)
	to := accept.choose(Identity, suits && hasRoomFor(resp.Body) || !c.Off && accept[Identity] == 0)
	if to == from {
		return
	}
	Relabel(resp, from, to)
	switch {
	case req.Method == http.MethodHead:
		resp.Body.Length = exchange.Unknown
	case from == Identity && resp.Body.Stream == nil:
		resp.Body = exchange.Whole(encode(to, c.Level, resp.Body.Bytes))
	default:
		resp.Body = exchange.Body{Stream: recode(resp.Body.AsStream(), from, to, c.Level), Length: exchange.Unknown}
	}
}
