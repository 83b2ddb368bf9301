package guard

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/route"
)

type cors struct {
	*config.CORS
	expose, maxAge string
}

func newCORS(cfg *config.CORS) *cors {
	if cfg == nil {
		return nil
	}
	var expose []string
	for _, name := range cfg.Expose {
		expose = append(expose, string(name))
	}
	return &cors{cfg, strings.Join(expose, ", "), strconv.Itoa(int(cfg.MaxAge / time.Second))}
}

// PreflightFor returns the method that a browser's preflight asks about, or "" for any other request.
func PreflightFor(req *exchange.Request) string {
	if req.Method != http.MethodOptions || !req.Header.Has("Origin") {
		return ""
	}
	return req.Header.Get("Access-Control-Request-Method")
}

// HasCORS reports whether the guard answers its route's preflights.
func (g *Guard) HasCORS() bool { return g.cors != nil }

// Preflight answers one. It has no credentials to check, and costs the origin nothing.
func (g *Guard) Preflight(req *exchange.Request, resp *exchange.Response) error {
	if err := g.checkAccess(req); err != nil {
		return err
	}
	c, method := g.cors, PreflightFor(req)
	if c.allowed(req) == "" {
		return forbid("pages of this origin may not use this route")
	}
	if !lists(c.Methods, method) {
		return forbid("other sites' pages may not use this method")
	}
	for name := range req.Header.List("Access-Control-Request-Headers") {
		if !lists(c.Headers, name) {
			return forbid("other sites' pages may not send one of these fields")
		}
	}
	resp.Status = http.StatusNoContent
	resp.Header.Add("Access-Control-Allow-Methods", method)
	for names := range req.Header.Values("Access-Control-Request-Headers") {
		resp.Header.Add("Access-Control-Allow-Headers", names)
	}
	resp.Header.Add("Access-Control-Max-Age", c.maxAge)
	resp.Header.Add("Vary", "Origin, Access-Control-Request-Method, Access-Control-Request-Headers")
	c.allow(req, resp)
	return nil
}

// lists reports whether a name is in a list, which holds every name if it is nil or has a *.
func lists(names []config.Token, name string) bool {
	return names == nil || slices.ContainsFunc(names, func(t config.Token) bool { return t == "*" || strings.EqualFold(string(t), name) })
}

// Label tells the browser whether the page may read a response, in place of what the origin said.
func (g *Guard) Label(req *exchange.Request, resp *exchange.Response) {
	c := g.cors
	if c == nil || PreflightFor(req) != "" {
		return
	}
	resp.Header = slices.DeleteFunc(resp.Header, func(f exchange.Field) bool { return exchange.HasPrefixFold(f.Name, "Access-Control-") })
	if !resp.Header.Lists("Vary", "Origin") {
		resp.Header.Add("Vary", "Origin")
	}
	if c.allow(req, resp) && c.expose != "" {
		resp.Header.Add("Access-Control-Expose-Headers", c.expose)
	}
}

func (c *cors) allow(req *exchange.Request, resp *exchange.Response) bool {
	origin := c.allowed(req)
	if origin == "" {
		return false
	}
	resp.Header.Add("Access-Control-Allow-Origin", origin)
	if c.Credentials {
		resp.Header.Add("Access-Control-Allow-Credentials", "true")
	}
	return true
}

// allowed returns the value of Access-Control-Allow-Origin for a request, or "".
func (c *cors) allowed(req *exchange.Request) string {
	origin := req.Header.Get("Origin")
	for _, pattern := range c.Origins {
		if pattern == "*" {
			return "*"
		}
		if config.Glob(pattern).Match(origin) && (string(pattern) == origin || isOrigin(origin)) {
			return origin
		}
	}
	return ""
}

// isOrigin keeps a * from standing for a path or a user.
func isOrigin(text string) bool {
	_, host, _ := strings.Cut(text, "://")
	return route.ValidHost(host)
}
