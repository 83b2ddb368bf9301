// Package api serves the operators' HTTP API.
package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

const maxBody = 4 * config.MB

// A Node is what the API acts on.
type Node interface {
	Token() string
	Ready() bool
	Status() client.Status
	Reload() (client.Reloaded, error)
	Purge(client.Purge) (client.Purged, error)
	ChangeUpstream(name string, change client.UpstreamChange) (client.UpstreamStatus, error)
	AddToFilter(name string, change client.FilterChange) (client.FilterAdded, error)
	Switches() client.Switches
	Switch(route string, to client.Switch) (client.SwitchStatus, error)
}

type api struct {
	node Node
}

// Handler returns the API of a node.
func Handler(node Node, metrics http.Handler) http.Handler {
	a := api{node}
	mux := http.NewServeMux()
	handle := func(method, path string, h http.HandlerFunc) {
		mux.Handle(method+" "+path, h)
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", method)
			fail(w, http.StatusMethodNotAllowed, path+" takes "+method)
		})
	}
	handle(http.MethodGet, "/healthz", a.health)
	handle(http.MethodGet, "/readyz", a.readiness)
	handle(http.MethodGet, "/metrics", metrics.ServeHTTP)
	handle(http.MethodGet, "/v1/status", a.status)
	handle(http.MethodPost, "/v1/reload", a.reload)
	handle(http.MethodPost, "/v1/purge", change(func(_ string, purge client.Purge) (client.Purged, error) { return node.Purge(purge) }))
	handle(http.MethodGet, "/v1/switches", func(w http.ResponseWriter, _ *http.Request) { reply(w, node.Switches()) })
	handle(http.MethodPut, "/v1/switches/{name}", change(node.Switch))
	handle(http.MethodPatch, "/v1/upstreams/{name}", change(node.ChangeUpstream))
	handle(http.MethodPost, "/v1/filters/{name}", change(node.AddToFilter))
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fail(w, http.StatusNotFound, "the API has no such call") })
	return a.requireToken(mux)
}

func (a api) requireToken(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		// Hashing first hides the token's length as well.
		got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(a.node.Token()))
		open := r.URL.Path == "/healthz" || r.URL.Path == "/readyz"
		if !open && (!strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1) {
			w.Header().Set("WWW-Authenticate", `Bearer realm="weir"`)
			fail(w, http.StatusUnauthorized, "the bearer token is missing or wrong")
			return
		}
		next.ServeHTTP(w, r)
	}
}

func (a api) health(w http.ResponseWriter, _ *http.Request) {
	reply(w, map[string]string{"status": "ok"})
}

func (a api) readiness(w http.ResponseWriter, r *http.Request) {
	if !a.node.Ready() {
		fail(w, http.StatusServiceUnavailable, "the node is starting or stopping")
		return
	}
	a.health(w, r)
}

func (a api) status(w http.ResponseWriter, _ *http.Request) { reply(w, a.node.Status()) }

func (a api) reload(w http.ResponseWriter, _ *http.Request) {
	reloaded, err := a.node.Reload()
	if err != nil {
		fail(w, http.StatusUnprocessableEntity, "the configuration was refused; the old one still runs", strings.Split(err.Error(), "\n")...)
		return
	}
	reply(w, reloaded)
}

// change serves a call that has a body, and perhaps a name in its path. An error is the caller's fault,
// unless it is a [*client.Error] that says otherwise.
func change[Body, Reply any](do func(name string, body Body) (Reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body Body
		if !decode(w, r, &body) {
			return
		}
		result, err := do(r.PathValue("name"), body)
		if refusal, ok := errors.AsType[*client.Error](err); ok {
			fail(w, refusal.Status, refusal.Detail)
		} else if err != nil {
			fail(w, http.StatusBadRequest, err.Error())
		} else {
			reply(w, result)
		}
	}
}

// decode reads a body that is one JSON value with no unknown members, or else answers the request.
func decode(w http.ResponseWriter, r *http.Request, into any) bool {
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, int64(maxBody)))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		fail(w, http.StatusRequestEntityTooLarge, "the body is larger than "+maxBody.String())
	case errors.Is(err, io.EOF), isMistyped && mistyped.Field == "":
		fail(w, http.StatusBadRequest, "the body must be a JSON object")
	case isMistyped:
		fail(w, http.StatusBadRequest, mistyped.Field+": expected "+mistyped.Type.String()+", not "+mistyped.Value)
	case err != nil:
		fail(w, http.StatusBadRequest, "invalid JSON: "+strings.TrimPrefix(err.Error(), "json: "))
	case decoder.More():
		fail(w, http.StatusBadRequest, "invalid JSON: more follows the object")
	default:
		return true
	}
	return false
}

func reply(w http.ResponseWriter, value any) { send(w, http.StatusOK, "application/json", value) }

func fail(w http.ResponseWriter, status int, detail string, faults ...string) {
	send(w, status, exchange.ProblemType, client.Error{Title: http.StatusText(status), Status: status, Detail: detail, Errors: faults})
}

func send(w http.ResponseWriter, status int, contentType string, value any) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // fails only if the caller has left
}
