package explain

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/accesslog"
	"github.com/weirproxy/weir/internal/exchange"
)

const (
	// shortestSecret keeps a short value from being found in all manner of text.
	shortestSecret = 6
	// A cookie of this length is more likely a session than a preference, whatever its name.
	longCookie = 16
)

// show returns a value as an explanation may have it, and so as it may be pasted into a ticket.
func (r *Record) show(name, value string) string {
	switch lower := strings.ToLower(name); {
	case value == "", lower == "surrogate-key":
	case lower == "set-cookie":
		return exchange.Pair(value).Name() + "=" + accesslog.Redacted
	case strings.Contains(lower, "cookie"):
		var cookies []string
		for cookie := range (exchange.Header{{Name: "Cookie", Value: value}}).Cookies() {
			if len(cookie.Value()) >= longCookie {
				cookies = append(cookies, cookie.Name()+"="+r.hide(cookie.Value()))
			} else {
				cookies = append(cookies, cookie.Name()+"="+r.show(cookie.Name(), cookie.Value()))
			}
		}
		return strings.Join(cookies, "; ")
	case accesslog.SuggestsSecret(lower), r.admitted != nil && r.admitted.Credential != "" && strings.Contains(lower, strings.ToLower(r.admitted.Credential)):
		return r.hide(value)
	case lower == "location", strings.Contains(lower, "referer"):
		return showTarget(value)
	}
	return strings.Clone(value)
}

// hide notes a secret, which a template may have put under another name, and returns what stands for it.
func (r *Record) hide(secret string) string {
	secret = strings.Clone(secret)
	afterScheme := secret[strings.LastIndexByte(secret, ' ')+1:]
	for _, form := range []string{secret, afterScheme, url.PathEscape(secret), url.QueryEscape(secret)} {
		if len(form) >= shortestSecret && !slices.Contains(r.secrets, form) {
			r.secrets = append(r.secrets, form)
		}
	}
	return accesslog.Redacted
}

func (r *Record) showHeader(header exchange.Header) []client.Note {
	notes := make([]client.Note, len(header))
	for i, f := range header {
		notes[i] = client.Note{Name: strings.Clone(f.Name), Value: r.show(f.Name, f.Value)}
	}
	return notes
}

// showTarget also hides a fragment, in which a redirect can have a token.
func showTarget(target string) string {
	if i := strings.IndexAny(target, "?#"); i >= 0 {
		query, fragment, both := strings.Cut(target[i+1:], "#")
		target = target[:i+1] + accesslog.Redact(query, new(exchange.Scratch))
		if both {
			target += showTarget("#" + fragment)
		}
	}
	return strings.Clone(target)
}

// concealer returns what takes the request's secrets and the file's variables out of any text.
func (r *Record) concealer() func(string) string {
	r.showHeader(r.asked.Header) // for those that no backend is sent
	for pair := range exchange.QueryPairs(r.asked.Query()) {
		r.show(exchange.UnescapeQuery(pair.Name()), exchange.UnescapeQuery(pair.Value()))
	}
	slices.SortFunc(r.secrets, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, secret := range r.secrets {
		pairs = append(pairs, secret, accesslog.Redacted)
	}
	secrets := strings.NewReplacer(pairs...)
	return func(text string) string { return r.config.Conceal(secrets.Replace(text)) }
}

// concealed returns an explanation with all of its values passed through conceal. It leaves the given one alone.
func concealed(e client.Explanation, conceal func(string) string) client.Explanation {
	notes := func(all []client.Note) []client.Note {
		return edited(all, func(n *client.Note) { n.Value = conceal(n.Value) })
	}
	e.URL, e.Pattern, e.Params, e.Error = conceal(e.URL), conceal(e.Pattern), notes(e.Params), conceal(e.Error)
	e.Guards = edited(e.Guards, func(g *client.Check) { g.Rule = conceal(g.Rule) })
	e.Calls = edited(e.Calls, func(c *client.UpstreamCall) {
		c.To, c.Target, c.Server, c.Error = conceal(c.To), conceal(c.Target), conceal(c.Server), conceal(c.Error)
		c.Header, c.Reply = notes(c.Header), notes(c.Reply)
	})
	e.Parts = edited(e.Parts, func(part *client.Explanation) { *part = concealed(*part, conceal) })
	if e.Cache != nil {
		cache := *e.Cache
		cache.Key, cache.Tags = notes(cache.Key), edited(cache.Tags, func(tag *string) { *tag = conceal(*tag) })
		e.Cache = &cache
	}
	return e
}

func edited[T any](all []T, edit func(*T)) []T {
	all = slices.Clone(all)
	for i := range all {
		edit(&all[i])
	}
	return all
}
