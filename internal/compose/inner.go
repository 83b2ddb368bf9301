package compose

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/weirproxy/weir/internal/exchange"
)

// maxInner is the largest body that goes into another.
const maxInner = 16 << 20

// makeInner makes inner a GET with the client's fields, less those that ask for other than the whole,
// plain content. It keeps its own memory.
func makeInner(inner, req *exchange.Request) {
	header, params, scratch := inner.Header[:0], inner.Params, inner.Scratch
	for _, f := range req.Header {
		if !exchange.HasPrefixFold(f.Name, "If-") && !exchange.HasPrefixFold(f.Name, "Content-") &&
			!f.Is("Accept-Encoding") && !f.Is("Range") && !f.Is("Expect") {
			header = append(header, f)
		}
	}
	*inner = *req
	inner.Method, inner.Body, inner.Upgrade, inner.Inner = http.MethodGet, exchange.Body{Length: exchange.Unknown}, "", true
	inner.Header, inner.Params, inner.Scratch = header, params, scratch
	inner.Params = append(inner.Params[:0], req.Params...)
}

var errNotJSON = errors.New("the reply is not JSON")

// readWhole leaves the response with its plain body in memory.
func readWhole(req *exchange.Request, resp *exchange.Response) error {
	if !resp.IsJSON && (resp.Header.Has("Content-Encoding") || resp.Header.IsEventStream()) {
		return errNotJSON
	}
	if c, ok := req.Client.(*crew); ok && resp.Body.Stream != nil {
		resp.Body.Stream = rationed{resp.Body.Stream, c}
	}
	return resp.Body.Gather(req.Client, maxInner)
}

// readJSON is readWhole for a body that must be one JSON value.
func readJSON(req *exchange.Request, resp *exchange.Response) error {
	if err := readWhole(req, resp); err != nil || resp.IsJSON {
		return err
	}
	if resp.Body = exchange.Whole(bytes.TrimPrefix(resp.Body.Bytes, []byte("\uFEFF"))); !exchange.IsJSON(resp.Body.Bytes) {
		return errNotJSON
	}
	return nil
}

// A refusal is a part's status that is not a success.
type refusal int

func (r refusal) Error() string { return fmt.Sprintf("the reply has status %d", int(r)) }

// fetch leaves the part's JSON in the response, and no stream in any case.
func (p *part) fetch(req *exchange.Request, resp *exchange.Response) (err error) {
	resp.Discard()
	resp.Cache = exchange.CacheStatus{}
	defer func() {
		if err != nil {
			resp.Discard()
		}
	}()
	switch err := p.handler.Serve(req, resp); {
	case err != nil:
		return err
	case resp.Status/100 != 2:
		return refusal(resp.Status)
	case !p.text:
		return readJSON(req, resp)
	}
	if err := readWhole(req, resp); err != nil {
		return err
	}
	quoted, _ := json.Marshal(string(resp.Body.Bytes)) // a string always encodes
	resp.Body = exchange.Whole(quoted)
	return nil
}

// failure returns the page's answer when this part has failed. What a guard says of the client is passed
// on, since the client can do something about it.
func (p *part) failure(err error) error {
	own, isOwn := errors.AsType[*exchange.Error](err)
	switch {
	case errors.Is(err, refusal(http.StatusNotFound)), isOwn && own.Status == http.StatusNotFound:
		return exchange.NotFound("the part " + p.name + " was not found")
	case isOwn && own.Status == http.StatusBadRequest && len(p.needs) > 0: // another part's values may be at fault
	case isOwn && own.Status < http.StatusInternalServerError:
		return err
	}
	return &exchange.Error{Status: http.StatusBadGateway, Code: "proxy_internal_response", Detail: "the part " + p.name + " has failed", Cause: err}
}
