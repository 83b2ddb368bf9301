package explain

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

// Request returns the one that a question describes. A bare path is asked of the first listener, as ownHost.
func Request(q client.Question, cfg *config.Config, ownHost string) (*exchange.Request, error) {
	var at config.Location
	if err := at.UnmarshalText([]byte(strings.TrimSpace(q.URL))); err != nil {
		return nil, err
	}
	ip, err := netip.ParseAddr(cmp.Or(q.IP, "127.0.0.1"))
	if err != nil {
		return nil, fmt.Errorf("%q is not an IP address", q.IP)
	}
	req := &exchange.Request{
		Method: strings.ToUpper(cmp.Or(q.Method, http.MethodGet)), Scheme: cmp.Or(at.Scheme, cfg.Listen[0].Scheme()), Host: cmp.Or(at.Host, ownHost),
		Target: at.Target, Body: exchange.Body{Length: exchange.Unknown}, Peer: ip.Unmap(), IP: ip.Unmap().String(), Start: time.Now(),
	}
	if !httpguts.ValidHeaderFieldName(req.Method) {
		return nil, fmt.Errorf("%q is not a method", q.Method)
	}
	if q.Body != "" {
		req.Body = exchange.Whole([]byte(q.Body))
	}
	for _, line := range q.Headers {
		name, value, ok := strings.Cut(line, ":")
		switch f := (exchange.Field{Name: name, Value: exchange.Trim(value)}); {
		case !ok || !httpguts.ValidHeaderFieldName(f.Name) || !httpguts.ValidHeaderFieldValue(f.Value):
			return nil, fmt.Errorf(`a header is one line such as "Cookie: region=eu"; one that starts with %.20q is not`, name)
		case f.Is("Host"):
			req.Host = f.Value
		case !f.IsAny("Connection", "Content-Length", "Expect", "Keep-Alive", "Proxy-Connection", "TE", "Transfer-Encoding", "Upgrade"):
			req.Header = append(req.Header, f)
		}
	}
	for _, f := range []exchange.Field{{Name: "User-Agent", Value: "weir"}, {Name: "Accept", Value: "*/*"}} {
		if !req.Header.Has(f.Name) {
			req.Header = append(req.Header, f)
		}
	}
	return req, nil
}
