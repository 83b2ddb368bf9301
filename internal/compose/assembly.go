package compose

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/httpcache"
	"github.com/weirproxy/weir/internal/template"
)

// An assembly is one request for a page. Each part is first asked on the page's own goroutine, without
// waiting, which is all that a page of hits takes. Only a part that would wait gets a goroutine.
type assembly struct {
	*Page
	req   *exchange.Request
	inner exchange.Request // for the part that is being asked
	slots []slot

	running int
	crew    *crew // nil until a part has to wait
}

type slot struct {
	state state
	shown bool
	resp  exchange.Response
	err   error
}

type state uint8

const (
	unwanted state = iota
	needed
	running
	done
)

var assemblies = sync.Pool{New: func() any { return new(assembly) }}

func begin(p *Page, req *exchange.Request) *assembly {
	a := assemblies.Get().(*assembly)
	a.Page, a.req, a.slots = p, req, slices.Grow(a.slots, len(p.parts))[:len(p.parts)]
	makeInner(&a.inner, req)
	a.inner.Haste = max(req.Haste, exchange.NoWait)
	return a
}

func (a *assembly) end() {
	if a.crew != nil {
		a.crew.dismiss()
	}
	for i := range a.slots {
		s := &a.slots[i]
		s.resp.Reset()
		s.state, s.shown, s.err = unwanted, false, nil
	}
	a.inner.Reset()
	a.Page, a.req, a.slots, a.crew, a.running = nil, nil, a.slots[:0], nil, 0
	assemblies.Put(a)
}

// gather returns when the page has its parts, or cannot have them.
func (a *assembly) gather() error {
	for rechecked := false; ; {
		if err := a.askReady(); err != nil {
			return err
		}
		switch {
		case a.running > 0:
			if err := a.await(); err != nil {
				return err
			}
		case a.crew != nil && !rechecked && a.dropPurged():
			rechecked = true // the second copies are fetched after the request came, so purges cannot starve it
		default:
			return nil
		}
	}
}

// askReady asks for each part that has what it needs.
func (a *assembly) askReady() error {
	var waiting []*exchange.Request
	var indexes []int
	var delays []error
	for _, i := range a.order {
		s, p := &a.slots[i], &a.parts[i]
		if s.state == needed && !slices.ContainsFunc(p.needs, func(other int) bool { return a.slots[other].state != done }) {
			target, err := a.targetOf(p)
			s.state, s.err = done, err
			if err == nil {
				a.inner.Target = target
				s.err = p.fetch(&a.inner, &s.resp)
			}
			if errors.Is(s.err, exchange.ErrWouldWait) {
				a.inner.Target, s.state = target, running
				waiting, indexes, delays = append(waiting, a.inner.Detach()), append(indexes, i), append(delays, s.err)
			}
		}
		if s.state == done && s.err != nil && s.shown && !p.optional {
			return p.failure(s.err)
		}
	}
	if len(waiting) == 0 {
		return nil
	}
	if a.req.Haste == exchange.NoWait { // this page is itself a part
		return errors.Join(delays...)
	}
	if a.crew == nil {
		a.crew = newCrew(len(a.parts), a.timeout, a.req.Client)
	}
	httpcache.Prefetch(errors.Join(delays...))
	for n, req := range waiting {
		a.running++
		a.crew.send(indexes[n], &a.parts[indexes[n]], req)
	}
	return nil
}

// targetOf fills in a part's path. A part fails with any that it needs.
func (a *assembly) targetOf(p *part) (string, error) {
	for _, other := range p.needs {
		if err := a.slots[other].err; err != nil {
			return "", err
		}
	}
	var missing error
	target, err := p.target.Fill(a.req, func(ref template.Ref) string {
		if ref.Source != template.Parts {
			return ref.First(a.req)
		}
		name, field, _ := strings.Cut(ref.Name, ".")
		value, found := template.Member(a.slots[a.index(name)].resp.Body.Bytes, field)
		if !found {
			missing = fmt.Errorf("%s has no value", ref)
		}
		return value
	})
	if missing != nil {
		return "", missing
	}
	return target, err
}

// await takes the next result. At the deadline, the parts that are still running are asked again as
// overdue, which gives them their stale copies and fallbacks.
func (a *assembly) await() error {
	r, err := exchange.Await(a.req.Client, a.crew.results)
	if err != nil {
		return err
	}
	a.inner.Waited = time.Since(a.inner.Start)
	if r.resp != nil {
		s := &a.slots[r.index]
		s.state, s.resp, s.err = done, *r.resp, r.err
		a.running--
		return nil
	}
	for i := range a.slots {
		if a.slots[i].state == running {
			a.slots[i].state = needed
		}
	}
	a.inner.Haste, a.running = exchange.Overdue, 0
	return nil
}

// dropPurged forgets the parts that were purged while the page waited for others, and those that need them.
func (a *assembly) dropPurged() (dropped bool) {
	for _, i := range a.order {
		s := &a.slots[i]
		if s.state == done && (s.resp.Outdated() || slices.ContainsFunc(a.parts[i].needs, func(other int) bool { return a.slots[other].state == needed })) {
			s.state, dropped = needed, true
		}
	}
	return dropped
}
