package httpcache

import (
	"errors"
	"net/http"

	"github.com/weirproxy/weir/internal/compress"
	"github.com/weirproxy/weir/internal/exchange"
)

var errInvalid = exchange.Error{
	Status: http.StatusBadGateway, Code: "proxy_internal_response", Detail: "the backend's response failed the route's valid check",
}

// validate reads a successful reply whole and fails the fetch if the route's condition does not hold
// of it. A reply too large to store streams through unchecked.
func (f *fetch) validate() error {
	resp := f.resp
	if !f.Valid.IsSet() || resp.Status/100 != 2 || f.confirmed || f.why == eventStream || f.why == tooLarge {
		return nil
	}
	if resp.Body.Stream != nil {
		spool := f.store.newSpool(resp.Body)
		resp.Body.Stream = spool
		body, err := spool.fill()
		switch {
		case errors.Is(err, overflow(tooLarge)):
			f.why = tooLarge
			return nil
		case errors.Is(err, overflow(noRoom)):
			return &exchange.Error{Status: 503, Code: "proxy_internal_response", Detail: "too many large responses are being checked"}
		case err != nil:
			return err
		case f.why != hasTrailers:
			resp.Body = exchange.Whole(body)
		}
		return f.check(body)
	}
	return f.check(resp.Body.Bytes)
}

func (f *fetch) check(body []byte) error {
	coding, _ := compress.Of(f.resp.Header)
	plain, err := compress.Decode(coding, body, f.store.maxObject.Load())
	if errors.Is(err, compress.ErrTooLarge) {
		f.why = tooLarge
		return nil
	}
	if err != nil {
		return err
	}
	if holds, err := f.Valid.Holds(f.resp.Status, f.resp.Header, plain); !holds {
		return errInvalid.Because(err)
	}
	return nil
}
