package httpcache

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/internal/exchange"
)

// A batchRead is the client's side of a batch.
type batchRead struct {
	read // a copy, or every read would be on the heap
	idList
	items    []*entry // for each id
	filtered bool     // some ids have been left out
	missing  []int
	wants    []cache.Want[object] // for each that is missing
	status   exchange.CacheStatus
	stale    bool // some item stands in for a failure
}

// runBatch is the life of a batch.
func (r *read) runBatch() error {
	req := r.req
	list, err := r.batch.split(req)
	if err != nil {
		return err
	}
	target, params := req.Target, slices.Clone(req.Params)
	defer func() { req.Target, req.Params = target, append(req.Params[:0], params...) }()
	req.Params = append(req.Params, "")
	if len(list.ids)*(len(list.before)+len(list.after)) > maxKeysSize {
		return exchange.Refuse(http.StatusRequestURITooLong, "the URL is too long for so many ids")
	}
	filtered := r.batch.filter(req, &list)
	b := batchRead{read: *r, idList: list, items: make([]*entry, len(list.ids)), filtered: filtered}
	why, err := b.gather()
	switch {
	case err != nil:
		r.resp.Cache = exchange.CacheStatus{Outcome: exchange.Pass, Forward: "uri-miss", Reason: string(failed)}
		return err
	case why != "":
		r.batch.aim(req, list, list.ids...)
		return r.passWhole(why)
	}
	b.splice()
	return nil
}

// maxKeysSize bounds the keys of a batch's items, each of which repeats the rest of its URL.
const maxKeysSize = 1 << 20

// gather finds each item, unless there is a reason why the request must go through whole.
func (b *batchRead) gather() (why reason, err error) {
	b.status = exchange.CacheStatus{Outcome: exchange.Hit, TTL: maxSeconds}
	why = b.excludes(b.req, b.class)
	if why != "" && len(b.ids) > 0 {
		return why, nil
	}
	for round := 0; ; round++ {
		why = b.lookUp()
		if why != "" || len(b.missing) == 0 {
			return why, nil
		}
		if why, err = b.fill(); why != "" || err != nil || round > 0 {
			return why, err
		}
		// The items that were at hand may have been purged while it waited for the others.
		if !slices.ContainsFunc(b.items, b.store.cache.Dropped) {
			return "", nil
		}
	}
}

// lookUp takes what memory has, and starts the refresh of what is stale.
func (b *batchRead) lookUp() reason {
	var aging []string
	var refreshes []cache.Want[object]
	b.missing, b.wants = nil, nil
	for i, id := range b.ids {
		if e := b.items[i]; e != nil && !b.store.cache.Dropped(e) {
			continue
		}
		b.batch.aim(b.req, b.idList, id)
		b.find(b.policy.key(b.req))
		if why := b.needsWhole(); why != "" {
			return why
		}
		left, outcome := b.freshness()
		b.items[i] = b.entry
		if outcome == exchange.NoOutcome {
			b.missing, b.wants = append(b.missing, i), append(b.wants, b.want())
			continue
		}
		b.status.TTL = min(b.status.TTL, int64(left/time.Second))
		if outcome == exchange.Stale && b.mayRefresh() {
			aging, refreshes = append(aging, id), append(refreshes, b.want())
		}
	}
	if b.status.TTL < 0 && b.status.Outcome == exchange.Hit {
		b.status.Outcome = exchange.Stale
	} else if b.status.TTL == maxSeconds {
		b.status.TTL = 0
	}
	if len(refreshes) > 0 {
		how := b.filling(aging, refreshes)
		how.Go = b.store.refreshing
		_, _ = b.store.cache.Fill(refreshes, how) // nothing is waited for, so nothing fails
	}
	return ""
}

// fill fetches the missing items, or waits for those who are fetching them.
func (b *batchRead) fill() (reason, error) {
	results, err := b.results()
	if err != nil {
		return "", err
	}
	b.now = time.Now()
	for n, result := range results {
		b.entry = result.Entry
		if result.Err != nil {
			b.entry = result.Stale
			if !b.canServeStale() {
				return "", result.Err
			}
			b.warn("serving a stale copy", b.req, result.Err)
			b.stale = true
		} else if b.entry == nil {
			return notABatch, nil
		}
		if why := b.needsWhole(); why != "" {
			return why, nil
		}
		b.items[b.missing[n]] = b.entry
		b.note(result)
	}
	return "", nil
}

func (b *batchRead) results() ([]cache.Result[object], error) {
	switch b.req.Haste {
	case exchange.NoWait:
		return nil, delay{b.tier, b.wants}
	case exchange.Overdue:
		results := make([]cache.Result[object], len(b.wants))
		for n, w := range b.wants {
			results[n] = cache.Result[object]{Err: exchange.ErrOverdue, Stale: w.Seen}
		}
		return results, nil
	}
	var ids []string
	for _, i := range b.missing {
		ids = append(ids, b.ids[i])
	}
	how := b.filling(ids, b.wants)
	how.Wait = func(done <-chan struct{}) error {
		_, err := exchange.Await(b.req.Client, done)
		return err
	}
	return b.store.cache.Fill(b.wants, how)
}

// note keeps the costliest of the items' outcomes as the batch's.
func (b *batchRead) note(result cache.Result[object]) {
	forward := "uri-miss"
	if len(b.missing) < len(b.ids) {
		forward = "partial"
	}
	switch {
	case b.stale:
		b.status = exchange.CacheStatus{Outcome: exchange.Stale, Forward: "stale", Reason: string(failed)}
	case result.Shared:
		b.status.Shared = true
	case result.Led:
		b.status = exchange.CacheStatus{Outcome: exchange.Miss, Forward: forward}
	case b.status.Outcome != exchange.Miss:
		b.status = exchange.CacheStatus{Outcome: exchange.Coalesced, Forward: forward}
	}
}

// splice answers with the items that exist, in the origin's shape.
func (b *batchRead) splice() {
	resp, brackets := b.resp, "{}"
	if b.batch.ID != "" {
		brackets = "[]"
	}
	body := resp.Scratch.Tail()
	if b.batch.Items != "" {
		name, _ := json.Marshal(b.batch.Items) // a string always encodes
		body = append(append(append(body, '{'), name...), ':')
	}
	body = append(body, brackets[0])
	start, terms := len(body), Strictest{}
	if b.filtered { // and the filter may learn of them at any time
		terms.Add(nil, 0)
	}
	for _, e := range b.items {
		o := &e.Value
		terms.Add(o.header[:o.shown], b.now.Sub(o.born))
		if b.req.Inner {
			resp.Copies = append(resp.Copies, exchange.Copy{Store: b.store, Entry: e})
		}
		for name := range o.header.List("Vary") {
			if !resp.Header.Lists("Vary", name) {
				resp.Header.Add("Vary", name)
			}
		}
		if o.status == http.StatusOK {
			if len(body) > start {
				body = append(body, ',')
			}
			body = append(body, o.body.Plain()...)
		}
	}
	body = append(body, brackets[1])
	if b.batch.Items != "" {
		body = append(body, '}')
	}
	resp.Scratch.Keep(body)
	resp.Status, resp.Body, resp.Cache, resp.Spliced, resp.IsJSON = http.StatusOK, exchange.Whole(body), b.status, true, true
	resp.Header.Add("Content-Type", "application/json")
	b.addVary(b.req, &resp.Header)
	terms.Describe(b.req, resp)
	if b.stale {
		resp.Degrade(exchange.DegradedStale)
	}
}
