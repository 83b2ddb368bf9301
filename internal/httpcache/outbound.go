package httpcache

import (
	"net/http"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/template"
)

// outbound returns the request to send for a read whose reply may be stored. With whole, it asks for
// the whole response whatever the client asked for, unless stored turns out to be current.
func (p *policy) outbound(req *exchange.Request, whole bool, stored *object) *exchange.Request {
	if !whole && !p.trimmed && !p.Ignore.Host && len(p.Ignore.Query)+len(p.Ignore.Cookies) == 0 {
		return req
	}
	out := req.Onward()
	out.Target, out.Body = p.target(req.Target, &req.Scratch), exchange.Body{Length: exchange.Unknown}
	if p.trimmed {
		p.addKeyed(out, req)
	}
	for _, f := range req.Header {
		switch {
		case f.AsksForPart():
			if !whole {
				out.Header = append(out.Header, f)
			}
		case p.trimmed, f.Is("Cookie") && len(p.Ignore.Cookies) > 0:
		default:
			out.Header = append(out.Header, f)
		}
	}
	if !p.trimmed && len(p.Ignore.Cookies) > 0 {
		p.addCookies(out, req, allCookies)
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

// addKeyed adds the fields that the key holds, in the key's own order.
func (p *policy) addKeyed(out, req *exchange.Request) {
	add := func(name, value string) {
		if value != "" && !p.keysHeader(name) {
			out.Header.Add(name, value)
		}
	}
	add(exchange.ForwardedProto, req.Scheme)
	add(exchange.ForwardedHost, req.Site)
	if req.Span != nil { // weir has written it, and it is only ids
		add(exchange.TraceParent, req.Header.Get(exchange.TraceParent))
	}
	for _, ref := range p.keyed {
		switch {
		case ref.Source == template.IP:
			add(exchange.ForwardedFor, req.IP)
		case ref.Source == template.JWT, ref.Source == template.Cookie && p.keysHeader("Cookie"):
		case readsCookies(ref):
			p.addCookies(out, req, ref)
		case !(exchange.Field{Name: ref.Name}).AsksForPart():
			for value := range req.Header.Values(ref.Name) {
				out.Header.Add(ref.Name, value)
			}
		}
	}
}

func (p *policy) addCookies(out, req *exchange.Request, ref template.Ref) {
	cookies := req.Scratch.Keep(p.appendCookies(req.Scratch.Tail(), req.Header, ref))
	if earlier := out.Header.Get("Cookie"); earlier != "" && cookies != "" {
		cookies = req.Scratch.Join(earlier, "; ", cookies)
	}
	if cookies != "" {
		out.Header.Set("Cookie", cookies)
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
