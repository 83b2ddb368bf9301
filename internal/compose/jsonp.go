package compose

import (
	"net/http"
	"regexp"
	"slices"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/httpcache"
)

var callbackSyntax = regexp.MustCompile(`^[A-Za-z_$][\w$]*(\.[A-Za-z_$][\w$]*)*$`)

// TakeCallback removes a JSONP parameter from a read's query, and returns its value or "".
func TakeCallback(req *exchange.Request, param string) (callback string, err error) {
	if param == "" || !req.IsRead() || req.Query() == "" {
		return "", nil
	}
	given := 0
	target := exchange.WithoutParams(req.Target, &req.Scratch, func(name, value string) bool {
		if name == param {
			callback, given = exchange.UnescapeQuery(value), given+1
		}
		return name == param
	})
	if given > 1 || given == 1 && (len(callback) > 128 || !callbackSyntax.MatchString(callback)) {
		return "", exchange.Refuse(http.StatusBadRequest, "the parameter %s must be the name of one function", param)
	}
	req.Target = target
	return callback, nil
}

var (
	errPersonal = &exchange.Error{
		Status: http.StatusForbidden, Code: "http_request_denied", Detail: "the reply may be for one user, so it is not given as JSONP",
	}
	errNoScript = exchange.Error{Status: http.StatusBadGateway, Code: "proxy_internal_response", Detail: "the reply cannot be given as JSONP"}
)

// Call answers with a script that passes a successful reply to a function. Any site can load a script
// with its visitor's cookies, so the reply must be one that anyone could have had.
func Call(callback string, req *exchange.Request, resp *exchange.Response, serve func(*exchange.Request) error) error {
	inner := new(exchange.Request)
	makeInner(inner, req)
	if err := serve(inner); err != nil || resp.Status != http.StatusOK {
		return err
	}
	if !isShareable(req, resp) || resp.Header.Lists("Cache-Control", "private") {
		return errPersonal
	}
	if err := readJSON(inner, resp); err != nil {
		return errNoScript.Because(err)
	}
	// The comment keeps the first bytes, by which some programs tell a file's kind, from the client's choosing.
	script := slices.Concat([]byte("/**/"), []byte(callback), []byte("("), resp.Body.Bytes, []byte(");"))
	resp.Body, resp.Spliced = exchange.Whole(script), true
	resp.Header.Del("ETag", "Last-Modified", "Accept-Ranges", "Content-MD5", "Content-Digest", "Repr-Digest", "Digest")
	resp.Header.Set("Content-Type", "application/javascript; charset=utf-8")
	resp.Header.Set("X-Content-Type-Options", "nosniff")
	return nil
}

// isShareable reports whether a reply is known not to depend on who has asked.
func isShareable(req *exchange.Request, resp *exchange.Response) bool {
	if resp.Impersonal {
		return true
	}
	if resp.Cache.Outcome != exchange.Pass && resp.Cache.Outcome != exchange.NoOutcome {
		return !variesByUser(req, resp)
	}
	return !httpcache.IsPersonal(resp.Header) && !req.Header.Has("Cookie") && !req.Header.Has("Authorization")
}

// variesByUser reports whether a reply goes by a credential that a browser sends unasked.
func variesByUser(req *exchange.Request, resp *exchange.Response) bool {
	return req.Header.Has("Cookie") && resp.Header.Lists("Vary", "Cookie") ||
		req.Header.Has("Authorization") && resp.Header.Lists("Vary", "Authorization")
}
