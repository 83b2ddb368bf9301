package httpcache

import (
	"net/http"
	"slices"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/template"
)

// asksForPart reports whether a request field can make the reply less than the whole response.
func asksForPart(f exchange.Field) bool {
	return f.Is("Range") || f.Is("If-Range") || f.Is("If-None-Match") || f.Is("If-Modified-Since")
}

// outbound returns the request to send for a read whose reply may be stored. With whole, it asks for
// the whole response whatever the client asked for, unless stored turns out to be current.
func (p *policy) outbound(req *exchange.Request, whole bool, stored *object) *exchange.Request {
	if !whole && !p.trimmed && !p.Ignore.Host && len(p.Ignore.Query)+len(p.Ignore.Cookies) == 0 {
		return req
	}
	out := &exchange.Request{
		Method: req.Method, Scheme: req.Scheme, Host: req.Host, Target: p.target(req.Target, &req.Scratch),
		Header: make(exchange.Header, 0, len(req.Header)+2), Body: exchange.Body{Length: exchange.Unknown},
		Client: req.Client, Shared: req.Shared, IP: req.IP, ID: req.ID, Start: req.Start, Params: req.Params,
	}
	if p.trimmed {
		p.addKeyed(out, req)
	}
	for _, f := range req.Header {
		switch {
		case asksForPart(f):
			if !whole {
				out.Header = append(out.Header, f)
			}
		case p.trimmed, f.Is("Cookie") && len(p.Ignore.Cookies) > 0:
		default:
			out.Header = append(out.Header, f)
		}
	}
	if p.trimmed {
		addCookies(out, req, p.appendCookies(req.Scratch.Tail(), req.Header, p.keysCookie))
	} else if len(p.Ignore.Cookies) > 0 {
		addCookies(out, req, p.appendCookies(req.Scratch.Tail(), req.Header, nil))
	}
	if p.Ignore.Host {
		out.Host = ""
		out.Header.Del(exchange.ForwardedHost, "Forwarded")
	}
	if whole {
		out.Method = http.MethodGet
		addValidators(&out.Header, stored)
	}
	return out
}

// addKeyed adds the fields that the key holds, cookies apart.
func (p *policy) addKeyed(out, req *exchange.Request) {
	for _, f := range req.Header {
		if p.keysHeader(f.Name) && !f.Is("Cookie") && !asksForPart(f) {
			out.Header = append(out.Header, f)
		}
	}
	addUnlessKeyed := func(name, value string) {
		if value != "" && !p.keysHeader(name) {
			out.Header.Add(name, value)
		}
	}
	addUnlessKeyed(exchange.ForwardedProto, req.Scheme)
	addUnlessKeyed(exchange.ForwardedHost, req.Site)
	if slices.ContainsFunc(p.keyed, func(ref template.Ref) bool { return ref.Source == template.IP }) {
		addUnlessKeyed(exchange.ForwardedFor, req.IP)
	}
}

func addCookies(out, req *exchange.Request, cookies []byte) {
	if len(cookies) > 0 {
		out.Header.Add("Cookie", req.Scratch.Keep(cookies))
	}
}

func addValidators(header *exchange.Header, stored *object) {
	if stored == nil || stored.status != http.StatusOK {
		return
	}
	// With both, some origins let the date alone decide, which could confirm another user's page.
	if tag := stored.header.Get("ETag"); tag != "" {
		header.Add("If-None-Match", tag)
	} else if date := stored.header.Get("Last-Modified"); date != "" {
		header.Add("If-Modified-Since", date)
	}
}
