package httpcache

import (
	"net/http"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/compress"
	"github.com/weirproxy/weir/internal/exchange"
)

// answer fills in the response from the read's entry: whole, as a 304 or in part, as the client asked.
func (r *read) answer() {
	o, req, resp := &r.entry.Value, r.req, r.resp
	resp.Status, resp.Reason, resp.Encoded = o.status, o.phrase, true
	resp.Header = append(resp.Header[:0], o.header[:o.shown]...)
	resp.Header.Add("Age", resp.Scratch.Int(int64(max(r.now.Sub(o.born), 0)/time.Second)))
	r.addVary(req, &resp.Header)
	if req.Inner { // which asks for the whole, plain body
		compress.Relabel(resp, o.body.Origin, compress.Identity)
		resp.Body, resp.IsJSON = exchange.Whole(o.body.Plain()), o.body.IsJSON()
		resp.Copies = append(resp.Copies, exchange.Copy{Store: r.store, Entry: r.entry})
		return
	}

	part, ranged := r.wantedRange()
	coding := compress.Identity
	if !o.opaque {
		coding = r.negotiate(ranged)
	}
	if AnswerCondition(req, resp) {
		return
	}
	body, grew := r.compressor.Form(o.body, coding)
	resp.Body = exchange.Whole(body)
	if grew > 0 {
		r.store.cache.Grow(strings.Clone(r.key), r.entry, grew)
	}
	if ranged && coding == compress.Identity && rangeStillApplies(req.Header, resp.Header) {
		makePartial(resp, part)
	}
}

func (r *read) wantedRange() (span, bool) {
	if o := &r.entry.Value; o.status == http.StatusOK && r.req.Method == http.MethodGet {
		return parseRange(r.req.Header.Get("Range"), int64(len(o.body.Plain())))
	}
	return span{}, false
}

// negotiate chooses the body's coding and labels the response with it. Ranges count plain bytes.
func (r *read) negotiate(ranged bool) compress.Coding {
	o := &r.entry.Value
	suits := o.suits
	if o.settings != r.compressor { // a reload came between
		suits = r.compressor.Suits(o.header, int64(len(o.body.Plain())))
	}
	accept := compress.Accepted(r.req.Header)
	coding := r.compressor.Choose(o.body, accept, suits)
	if ranged && accept[compress.Identity] > 0 || len(o.body.Plain()) == 0 {
		coding = compress.Identity
	}
	if suits || coding != compress.Identity || o.body.Origin != compress.Identity {
		compress.AddVary(&r.resp.Header)
	}
	compress.Relabel(r.resp, o.body.Origin, coding)
	return coding
}
