package gateway

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/template"
)

func (c compilation) bind(t *template.Template) *template.Template {
	if t == nil {
		return nil
	}
	return new(t.MustBind(c.params))
}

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

var errSafeMethod = exchange.MethodNotAllowed("POST, PUT, PATCH, DELETE")

// refusalToStore returns what a client is told of an error of the bus. Why there is no room is no business of theirs.
func refusalToStore(err error) error {
	refusal, ok := errors.AsType[*client.Error](err)
	switch {
	case !ok:
		return exchange.Refuse(http.StatusBadRequest, "%v", err)
	case refusal.Status == http.StatusServiceUnavailable:
		return &exchange.Error{
			Status: refusal.Status, Code: "destination_unavailable", Cause: err, Detail: "the request is not confirmed; try again, with the same Idempotency-Key",
		}
	}
	return exchange.Refuse(refusal.Status, "%s", refusal.Detail)
}

func answerJSON(resp *exchange.Response, status int, body []byte) {
	resp.Status, resp.Body = status, exchange.Whole(append(body, '\n'))
	resp.Header.Add("Content-Type", "application/json")
	resp.Header.Add("Cache-Control", "no-store")
}
