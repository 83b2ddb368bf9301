package explain

import (
	"bufio"
	"bytes"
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
	"github.com/weirproxy/weir/internal/http1"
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
	method := strings.ToUpper(cmp.Or(q.Method, http.MethodGet))
	if !httpguts.ValidHeaderFieldName(method) || method == http.MethodConnect {
		return nil, fmt.Errorf("%q is not a method that weir takes", q.Method)
	}
	header, err := headerOf(q.Headers, cmp.Or(at.Host, ownHost))
	if err != nil {
		return nil, err
	}
	req := &exchange.Request{
		Scheme: cmp.Or(at.Scheme, cfg.Listen[0].Scheme()), Body: exchange.Body{Length: exchange.Unknown},
		Peer: ip.Unmap(), IP: ip.Unmap().String(), Start: time.Now(),
	}
	// The listeners' own parser says which fields are about the connection.
	head := append(http1.AppendFields(http1.AppendRequestLine(nil, method, at.Target), header), '\r', '\n')
	framing, err := http1.ReadRequest(bufio.NewReader(bytes.NewReader(head)), int(cfg.Clients.MaxHeader)+http1.HeadSlack, req)
	if err != nil {
		return nil, fmt.Errorf("weir refuses this request before any route: %w", err)
	}
	if q.Body != "" {
		req.Body = exchange.Whole([]byte(q.Body))
	} else if strings.EqualFold(framing.Upgrade, "websocket") {
		req.Upgrade = framing.Upgrade
	}
	return req, nil
}

func headerOf(lines []string, host string) (header exchange.Header, err error) {
	for _, line := range lines {
		name, value, ok := strings.Cut(line, ":")
		switch f := (exchange.Field{Name: name, Value: exchange.Trim(value)}); {
		case !ok || !httpguts.ValidHeaderFieldName(f.Name) || !httpguts.ValidHeaderFieldValue(f.Value):
			return nil, fmt.Errorf(`a header is one line such as "Cookie: region=eu"; one that starts with %.20q is not`, name)
		case !f.IsAny("Content-Length", "Expect", "Transfer-Encoding"):
			header = append(header, f)
		}
	}
	for _, f := range []exchange.Field{{Name: "Host", Value: host}, {Name: "User-Agent", Value: "weir"}, {Name: "Accept", Value: "*/*"}} {
		if !header.Has(f.Name) {
			header = append(header, f)
		}
	}
	return header, nil
}
