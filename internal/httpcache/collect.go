package httpcache

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/internal/compress"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/template"
)

const (
	// A client gets a body as it arrives once it has waited this long for the whole.
	patience = 100 * time.Millisecond
	// Waiters fetch for themselves once a body has taken this long, since it may never end.
	longPatience = 10 * time.Second
)

var errSlowBody = &exchange.Error{Status: 504, Code: "connection_read_timeout", Detail: "the backend's response is slow to arrive"}

// A filing is an entry that lacks only its body. It borrows nothing, so it can outlive its read.
type filing struct {
	*Stage
	key         string
	entry       *entry
	seen        *entry
	class       class
	flight      *cache.Flight[object]
	keep        bool
	hasGoodCopy bool // in seen, which a body that was not seen to its end must not displace
	check       bool // against the route's valid
}

func (f *fetch) file() *filing {
	resp := f.resp
	if !resp.Header.Has("Date") { // RFC 9110, 6.6.1
		resp.Header.Add("Date", f.now.UTC().Format(http.TimeFormat))
	}
	e := &entry{Value: object{status: resp.Status, terms: f.terms, share: 1 - f.Jitter*rand.Float64()}, Began: f.began}
	o := &e.Value
	o.edition = f.edition
	if !f.trimmed && o.lifetime == 0 && !resp.Header.Has("ETag") {
		o.askedBy = f.fingerprint()
	}
	if resp.Reason != http.StatusText(resp.Status) {
		o.phrase = strings.Clone(resp.Reason)
	}
	o.setHeader(resp.Header)
	o.vary = varyNames(o.header, f.unstatedVary()...)
	o.selector = strings.Clone(f.selector(f.req, o.vary))
	e.Tags = append(f.requestTags(f.req), responseTags(o.header)...)
	return &filing{
		Stage: f.Stage, key: strings.Clone(f.key), entry: e, seen: f.entry, class: f.class, flight: f.flight,
		keep: f.why == "", hasGoodCopy: f.hasGoodCopy(), check: f.mustCheck(),
	}
}

// unstatedVary returns the fields that the origin has seen, and may have answered by without saying so.
func (f *fetch) unstatedVary() (names []string) {
	if !f.trimmed && f.resp.Header.Has("Content-Encoding") {
		names = append(names, acceptEncoding)
	}
	if !f.trimmed && f.req.Credential != "" && !f.resp.Header.Lists("Cache-Control", "public") {
		names = append(names, f.req.Credential)
	}
	return names
}

// collect reads the reply's body into an entry.
func (f *fetch) collect() (*entry, error) {
	filing, resp := f.file(), f.resp
	resp.Cache.Outcome, resp.Cache.Reason = exchange.Miss, string(f.why)
	if f.why != "" {
		resp.Cache.Outcome = exchange.Pass
	}
	switch {
	case f.confirmed:
		if f.why == "" {
			resp.Cache.Outcome = exchange.Revalidated
		}
		filing.finish(f.stored().body, f.stored().opaque, filing.keep)
		return filing.entry, nil
	case resp.Body.Stream == nil:
		return filing.entry, filing.fill(bytes.Clone(resp.Body.Bytes))
	}

	spool := f.store.newSpool(resp.Body)
	resp.Body.Stream, f.flight = spool, nil // the flight is the filing's to land now
	done := make(chan error, 1)
	f.store.background(func() { done <- filing.fillFrom(spool) })
	select {
	case err := <-done:
		if why, ok := errors.AsType[overflow](err); ok {
			f.why = reason(why)
			if f.why == noRoom && filing.check {
				return nil, errNoRoomToCheck
			}
			return nil, f.relay()
		}
		return filing.entry, err
	case <-f.patience():
		if f.canServeStale() || filing.check {
			return nil, errSlowBody
		}
		if f.overtaken(filing.entry) {
			return nil, errLookAgain
		}
		err := f.relay()
		if err == nil && f.why == "" {
			resp.Cache.Outcome = exchange.Miss
		}
		return nil, err
	}
}

// patience is long if there is something to gain from having the whole body before answering.
func (f *fetch) patience() <-chan time.Time {
	switch {
	case f.req.Client == exchange.Until{Context: f.store.open}, f.mustCheck() && !f.canServeStale():
		return nil
	case f.canServeStale(), f.req.Header.Has("Range"):
		return time.After(longPatience)
	}
	return time.After(patience)
}

// fillFrom runs in the background, so that the body is stored whatever becomes of the leading client.
func (f *filing) fillFrom(s *spool) (err error) {
	release := time.AfterFunc(longPatience, func() {
		if s.length == exchange.Unknown {
			s.giveUp()
			f.giveUp(tooSlow)
		}
		f.flight.Land(nil, nil)
	})
	defer release.Stop()
	defer func() { f.flight.Land(nil, waitersError(err)) }()
	defer exchange.Recover(&err)
	body, err := s.fill()
	if why, ok := errors.AsType[overflow](err); ok {
		f.giveUp(reason(why))
	} else if err == nil {
		err = f.fill(body)
	}
	return err
}

// giveUp lets the waiters fetch for themselves a body that will not be stored after all.
func (f *filing) giveUp(why reason) {
	var note *entry
	if f.keep && why != noRoom && !f.hasGoodCopy {
		note = f.putNote(f.key, object{note: why, noteClass: f.class}, f.entry.Tags, f.entry.Began, f.seen)
	}
	f.flight.Land(note, nil)
}

// fill completes the entry with a body that it may keep. A body in a coding that weir can undo serves
// every client, so the entry need not vary on Accept-Encoding.
func (f *filing) fill(body []byte) error {
	o, keep, limit := &f.entry.Value, f.keep, f.store.maxObject.Load()
	coding, known := compress.Of(o.header)
	forms, err := compress.NewForms(coding, body, limit)
	switch {
	case errors.Is(err, compress.ErrTooLarge) && f.check:
		keep, known = false, false // what cannot be checked is not stored
	case errors.Is(err, compress.ErrTooLarge), err != nil && coding == compress.Deflate && !f.check:
		known = false // some origins leave out deflate's wrapper, and clients cope
	case err != nil:
		return err
	case f.check:
		if holds, err := f.Valid.Holds(template.Subject{Status: o.status, Header: o.header, Body: forms.Plain()}); !holds {
			return errInvalid.Because(err)
		}
	}
	opaque := !known || !compress.MayTransform(o.header)
	if opaque {
		forms, _ = compress.NewForms(compress.Identity, body, limit) // which has nothing to decode
	}
	f.finish(forms, opaque, keep)
	return nil
}

func (f *filing) finish(body *compress.Forms, opaque, keep bool) {
	e, o := f.entry, &f.entry.Value
	o.body, o.opaque = body, opaque
	o.suits, o.settings = f.compressor.Suits(o.header, int64(len(body.Plain()))), f.compressor
	// With compression off, only the origin can serve the clients that want it.
	if !opaque && (!f.compressor.Off || body.Origin != compress.Identity) {
		o.dropVary(acceptEncoding)
	}
	e.Size, e.Until = o.size(), f.keepUntil(e, time.Now())
	if keep {
		f.store.cache.Put(f.key, e, f.seen)
	}
	f.flight.Land(e, nil)
}
