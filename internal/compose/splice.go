package compose

import (
	"net/http"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/httpcache"
)

const maxPage = 4 * maxInner

var errPageTooLarge = &exchange.Error{Status: http.StatusBadGateway, Code: "http_response_body_size", Detail: "the page is larger than 64MB"}

// splice makes the response of the parts.
func (a *assembly) splice(resp *exchange.Response) error {
	size := len("{}")
	for i := range a.slots {
		size += len(`,"":null`) + len(a.parts[i].name) + len(a.slots[i].resp.Body.Bytes)
	}
	if size > maxPage {
		return errPageTooLarge
	}
	body, separator := slices.Grow(resp.Scratch.Tail(), size), byte('{')
	for i := range a.slots {
		s := &a.slots[i]
		if !s.shown {
			continue
		}
		body, separator = append(append(append(body, separator, '"'), a.parts[i].name...), '"', ':'), ','
		body = append(body, s.resp.Body.Bytes...)
		if s.err != nil {
			body = append(body, "null"...)
		}
	}
	body = append(body, '}')
	resp.Scratch.Keep(body)
	resp.Status, resp.Body, resp.Spliced, resp.IsJSON = http.StatusOK, exchange.Whole(body), true, true
	resp.Header.Add("Content-Type", "application/json")
	a.describe(resp)
	return nil
}

// describe gives the page what its parts say about who may keep it. A part that is not shown has a say
// too, since it has chosen another.
func (a *assembly) describe(resp *exchange.Response) {
	var terms httpcache.Strictest
	stale := false
	resp.Impersonal = true
	for i := range a.slots {
		s := &a.slots[i]
		if s.state != done {
			continue
		}
		if isStale := s.resp.Degraded == exchange.DegradedStale; isStale {
			stale = true
		} else if s.err != nil || s.resp.Degraded != "" {
			resp.Degrade(a.parts[i].name)
			terms.NoStore = true
		}
		if s.err != nil {
			continue
		}
		terms.Add(s.resp.Header, 0)
		resp.Impersonal = resp.Impersonal && isShareable(&a.inner, &s.resp)
		if a.req.Inner {
			resp.Copies = append(resp.Copies, s.resp.Copies...)
		}
		for cookie := range s.resp.Header.Values("Set-Cookie") {
			resp.Header.Add("Set-Cookie", resp.Scratch.Join(cookie))
		}
		for name := range s.resp.Header.List("Vary") {
			addVary(resp, name)
		}
		for _, name := range a.parts[i].fields {
			addVary(resp, name)
		}
		terms.Private = terms.Private || a.parts[i].address
	}
	addVary(resp, a.req.Credential) // which covers a path with a token's claims in it
	resp.Impersonal = resp.Impersonal && !terms.Private && !variesByUser(a.req, resp)
	if stale {
		resp.Degrade(exchange.DegradedStale)
	}
	terms.Describe(a.req, resp)
}

func addVary(resp *exchange.Response, name string) {
	if name != "" && !strings.EqualFold(name, "Accept-Encoding") && !resp.Header.Lists("Vary", name) {
		resp.Header.Add("Vary", resp.Scratch.Join(name))
	}
}
