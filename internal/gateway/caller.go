package gateway

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/template"
)

// callerOf returns whose Idempotency-Key a request's is, so that nobody's can make another's request a repeat. It is
// empty for a stranger.
func callerOf(req *exchange.Request, identity *template.Template) string {
	if identity != nil && !identity.Lacks(req) {
		return "identity " + identity.Expand(req)
	}
	if verified := verifiedCaller(req); verified != "" {
		return verified
	}
	credential := cmp.Or(req.Header.Get(req.Credential), req.Header.Get("Authorization"), strings.Join(slices.Collect(req.Header.Values("Cookie")), "; "))
	if credential == "" {
		return ""
	}
	return "credential " + credential
}

// verifiedCaller returns the subject or the key that auth has checked, if there is one.
func verifiedCaller(req *exchange.Request) string {
	if req.Claims == "" && req.Credential != "" {
		return "key " + req.Header.Get(req.Credential)
	}
	if subject := (template.Ref{Source: template.JWT, Name: "sub"}).First(req); subject != "" {
		return "subject " + subject
	}
	return ""
}
