package guard

import (
	"cmp"
	"io"
	"net/http"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

// maxWhole is the largest body that a template is filled in from, on a route without max_body.
const maxWhole = config.MB

type bodyRule struct {
	max   config.Size
	whole bool // a template refers to the body, so it is read before the request goes on
}

func newBodyRule(limit config.Size, whole bool) bodyRule {
	if whole {
		limit = cmp.Or(limit, maxWhole)
	}
	return bodyRule{limit, whole}
}

func (r bodyRule) gather(req *exchange.Request) error {
	if !r.whole || req.Body.Stream == nil {
		return nil
	}
	body, err := io.ReadAll(req.Body.Stream)
	req.Body = exchange.Whole(body)
	req.Header.Del("Expect")
	return err
}

// checkSize refuses a body that is announced as too large, and cuts one that turns out to be.
func (r bodyRule) checkSize(req *exchange.Request) error {
	switch limit := r.max; {
	case limit == 0:
	case req.Body.Length > int64(limit):
		return bodyTooLarge(limit)
	case req.Body.Length == exchange.Unknown && req.Body.Stream != nil:
		req.Body.Stream = &limitedBody{Stream: req.Body.Stream, limit: limit}
	}
	return nil
}

func bodyTooLarge(limit config.Size) error {
	return exchange.Refuse(http.StatusRequestEntityTooLarge, "the request's body is larger than %s", limit)
}

type limitedBody struct {
	exchange.Stream
	limit, read config.Size
}

func (b *limitedBody) Read(p []byte) (int, error) {
	n, err := b.Stream.Read(p)
	b.read += config.Size(n)
	if b.read > b.limit {
		return 0, bodyTooLarge(b.limit)
	}
	return n, err
}
