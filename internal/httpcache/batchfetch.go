package httpcache

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/internal/compress"
	"github.com/weirproxy/weir/internal/exchange"
)

// A batchFetch is the origin's side of a batch. It borrows nothing, and belongs to no client.
type batchFetch struct {
	*Stage
	req  *exchange.Request
	list idList
	ids  map[string]string // by key
}

func (b *batchRead) filling(ids []string, wants []cache.Want[object]) cache.Filling[object] {
	f := &batchFetch{
		Stage: b.Stage, req: b.req.Detach(), ids: map[string]string{},
		list: idList{before: strings.Clone(b.before), after: strings.Clone(b.after)},
	}
	f.req.Client = exchange.Until{Context: b.store.open}
	f.req.Header = slices.DeleteFunc(f.req.Header, exchange.Field.AsksForPart)
	for i, id := range ids {
		f.ids[wants[i].Key] = strings.Clone(id)
	}
	return cache.Filling[object]{Tier: b.tier, Load: f.load, Go: b.store.background}
}

// load asks the origin for some items in one request. It leaves their flights alone if the reply is
// about the request as a whole, as a refusal of one of its ids is.
func (f *batchFetch) load(flights []*cache.Flight[object]) {
	var err error
	defer func() {
		for _, flight := range flights {
			flight.Land(nil, err)
		}
	}()
	defer exchange.Recover(&err)
	var ids []string
	for _, flight := range flights {
		ids = append(ids, f.ids[flight.Key()])
	}
	f.batch.aim(f.req, f.list, ids...)
	resp, began, sent := new(exchange.Response), f.store.cache.Now(), time.Now()
	defer resp.Discard()
	if err = f.origin.Serve(f.outbound(f.req, true, nil), resp); err != nil {
		return
	}
	terms, why := judge(resp.Status, resp.Header, asking{trimmed: true, sent: sent, arrived: resp.Arrived})
	reply := batchReply{batchFetch: f, terms: terms, why: why, began: began, resp: resp}
	switch status := resp.Status; {
	case status >= http.StatusInternalServerError:
		err = originFailure{status: status, retryAfter: strings.Clone(resp.Header.Get("Retry-After"))}
	case why.personal():
		for _, flight := range flights {
			flight.Land(f.putNote(flight.Key(), object{note: why}, flight.Tags(), began, flight.Seen()), nil)
		}
	case status == http.StatusOK:
		if err = reply.parse(); err == nil {
			reply.file(flights, ids)
		} else if errors.Is(err, exchange.ErrTooLarge) || errors.Is(err, compress.ErrTooLarge) {
			err = nil
		}
	case len(ids) == 1 && (status == http.StatusNotFound || status == http.StatusGone):
		reply.file(flights, ids)
	}
}
