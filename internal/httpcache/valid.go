package httpcache

import (
	"net/http"

	"github.com/weirproxy/weir/internal/exchange"
)

var (
	errInvalid = exchange.Error{
		Status: http.StatusBadGateway, Code: "proxy_internal_response", Detail: "the backend's response failed the route's valid check",
	}
	errNoRoomToCheck = &exchange.Error{
		Status: http.StatusServiceUnavailable, Code: "proxy_internal_response", Detail: "too many large responses are being checked",
	}
)

// mustCheck reports whether the reply has to pass the route's valid before any client gets it.
func (f *fetch) mustCheck() bool {
	return f.Valid.IsSet() && f.resp.Status/100 == 2 && !f.confirmed && f.why != eventStream &&
		wholeLength(f.resp) <= f.store.maxObject.Load()
}
