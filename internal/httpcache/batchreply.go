package httpcache

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/internal/compress"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/template"
)

// A batchReply is an answer from the origin, cut into its items.
type batchReply struct {
	*batchFetch
	resp     *exchange.Response
	terms    terms
	why      reason
	began    cache.Stamp
	items    map[string][]item // an array may have several with one id
	doubtful bool              // it proves no absence
}

type item struct {
	name, value string // as JSON; an element of an array has no name
}

func misshapen(how string) error {
	return &exchange.Error{Status: http.StatusBadGateway, Code: "proxy_internal_response", Detail: "the backend's reply to a batch " + how}
}

func (r *batchReply) parse() error {
	limit := r.store.maxObject.Load()
	if err := r.resp.Body.Gather(r.req.Client, limit); err != nil {
		return err
	}
	coding, _ := compress.Of(r.resp.Header) // an unknown one is not JSON
	body, err := compress.Decode(coding, r.resp.Body.Bytes, limit)
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	if err != nil || !exchange.IsJSON(body) {
		return cmp.Or(err, misshapen("is not JSON"))
	}
	all := gjson.ParseBytes(body)
	others := r.batch.Items != "" && len(all.Map()) > 1
	if r.batch.Items != "" {
		all = all.Get(gjson.Escape(r.batch.Items))
	}
	switch {
	case others && all.Exists() && all.Type == gjson.Null: // the others may be an error
		r.doubtful = true
		return nil
	case r.batch.ID != "" && all.Exists() && all.Type == gjson.Null: // how Go encodes an empty list
		return nil
	case r.batch.ID != "" && !all.IsArray():
		return misshapen("is not an array of items")
	case r.batch.ID == "" && !all.IsObject() && all.Raw != "[]": // which is how PHP encodes an empty map
		return misshapen("is not an object of items by id")
	}
	r.items = map[string][]item{}
	for name, value := range all.ForEach {
		id, it := name.String(), item{name.Raw, value.Raw}
		if value.Type == gjson.Null {
			continue
		}
		if r.batch.ID != "" {
			if id, _ = template.Member([]byte(value.Raw), r.batch.ID); id == "" {
				return misshapen("has an item without " + r.batch.ID)
			}
			it.name = ""
		}
		r.items[id] = append(r.items[id], it)
	}
	return nil
}

// file lands each flight with its item, or with its absence. A reply that has other ids than it was asked
// for proves no absence: they may be another spelling of these, or the members of an error.
func (r *batchReply) file(flights []*cache.Flight[object], ids []string) {
	var model object
	model.setHeader(slices.DeleteFunc(slices.Clone(r.resp.Header), func(f exchange.Field) bool {
		return !f.IsAny("Cache-Control", "CDN-Cache-Control", "Expires", "Date", "Vary")
	}))
	model.vary, model.edition = varyNames(model.header), r.edition
	tags, found := responseTags(r.resp.Header), 0
	if len(tags)*len(ids) > maxItemTags {
		return
	}
	for _, id := range ids {
		found += min(len(r.items[id]), 1)
	}
	spellings := map[string]bool{}
	for id := range r.items {
		spellings[loosely(id)] = true
	}
	for n, flight := range flights {
		items := r.items[ids[n]]
		if len(items) == 0 && (r.doubtful || found < len(r.items) || spellings[loosely(ids[n])]) {
			continue
		}
		r.batch.aim(r.req, r.list, ids[n])
		e := &entry{Value: model, Tags: append(r.requestTags(r.req), tags...), Began: r.began}
		if err := r.fill(&e.Value, items); err != nil {
			flight.Land(nil, err)
			continue
		}
		e.Size, e.Until = e.Value.size(), r.keepUntil(e, time.Now())
		flight.Settle(e, r.why == "" && r.staleAt(e).After(e.Value.born))
	}
}

// loosely returns what an id's spellings share, on a backend that ignores letter case or reads it as a number.
func loosely(id string) string { return strings.ToLower(strings.TrimLeft(id, "+0")) }

// maxItemTags bounds the tags of a reply's items together, since each gets all that the origin has given.
const maxItemTags = 100_000

func (r *batchReply) fill(o *object, items []item) error {
	o.status, o.terms, o.share = http.StatusOK, r.terms, 1-r.Jitter*rand.Float64()
	if len(items) == 0 {
		o.status, o.lifetime, o.header, o.shown = http.StatusNotFound, unset, nil, 0
	}
	var body []byte
	for i, it := range items {
		if r.Valid.IsSet() {
			if holds, err := r.Valid.Holds(template.Subject{Status: http.StatusOK, Header: r.resp.Header, Body: []byte(it.value)}); !holds {
				return errInvalid.Because(err)
			}
		}
		if i > 0 {
			body = append(body, ',')
		}
		if it.name != "" {
			body = append(append(body, it.name...), ':')
		}
		body = append(body, it.value...)
	}
	o.body, _ = compress.NewForms(compress.Identity, body, 0) // which has nothing to decode
	return nil
}
