package soak

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// few is how many URLs of a kind are asked for again and again.
const few = 5

func (s *soak) requests() []activity {
	// documents asks for so many distinct ones.
	documents := func(format string, distinct int) func(context.Context, int) error {
		return func(ctx context.Context, n int) error {
			_, err := s.clients.get(ctx, n, format, n%distinct)
			return err
		}
	}
	const endless = 1 << 30
	return []activity{
		{name: "misses", rate: 30, do: documents("/cold/%d", endless)},
		{name: "stale copies", rate: 10, do: documents("/stale/%d", few)},
		{name: "a route that each reload replaces", rate: 5, do: documents("/passing/%d", endless)},
		{name: "gzip", rate: 10, do: s.compressed},
		{name: "pages", rate: 10, do: s.page},
		{name: "batches", rate: 10, do: s.batch},
		{name: "uploads", rate: 5, do: s.upload},
		{name: "event streams", rate: 3, do: s.hangUp("/events")},
		{name: "downloads cut short", rate: 1, do: s.hangUp("/large")},
		{name: "impatient clients", rate: 3, do: s.impatient},
		{name: "rate limits", rate: 10, do: s.limited},
	}
}

func (s *soak) compressed(ctx context.Context, n int) error {
	path := fmt.Sprintf("/cold/gzip%d", n/4)
	r, err := s.clients.send(ctx, n, call{path: path, header: http.Header{"Accept-Encoding": {"gzip"}}})
	if err != nil {
		return err
	}
	plain, err := gzip.NewReader(strings.NewReader(r.body))
	if err != nil {
		return err
	}
	body, err := io.ReadAll(plain)
	return errors.Join(err, equal("the body", string(body), document(path)))
}

func (s *soak) page(ctx context.Context, n int) error {
	often, once := strconv.Itoa(n%few), "part"+strconv.Itoa(n)
	want := fmt.Sprintf(`{"hot":%s,"aging":%s,"cold":%s}`, document("/hot/"+often), document("/stale/"+often), document("/cold/"+once))
	_, err := s.clients.expect(ctx, n, call{path: "/page/" + often + "/" + once}, want)
	return err
}

func (s *soak) batch(ctx context.Context, n int) error {
	ids := fmt.Sprintf("%d,%d,%d", n%few, few+n, few+n+1)
	_, err := s.clients.expect(ctx, n, call{path: "/batch?ids=" + ids}, items(ids))
	return err
}

func (s *soak) upload(ctx context.Context, n int) error {
	body := strings.Repeat(document(strconv.Itoa(n)), 1+n%40)
	_, err := s.clients.expect(ctx, n, call{path: "/echo", body: body}, body)
	return err
}

// hangUp reads the beginning of a reply that goes on.
func (s *soak) hangUp(path string) func(context.Context, int) error {
	want := document(path)
	return func(ctx context.Context, n int) error {
		_, err := s.clients.expect(ctx, n, call{path: path, only: len(want)}, want)
		return err
	}
}

// impatient leaves at any point from connecting to reading.
func (s *soak) impatient(ctx context.Context, n int) error {
	ctx, cancel := context.WithTimeout(ctx, 100*time.Microsecond<<(n%10))
	defer cancel()
	_, err := s.clients.get(ctx, n, "/cold/impatient%d", n)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return err
}

// limited is a new caller, who is let in once.
func (s *soak) limited(ctx context.Context, n int) error {
	q := call{path: "/limited", header: http.Header{"X-Caller": {strconv.Itoa(n)}}}
	if _, err := s.clients.expect(ctx, n, q, document(q.path)); err != nil {
		return err
	}
	r, err := s.clients.send(ctx, n, q)
	if err != nil {
		return err
	}
	return equal("the second status", r.status, http.StatusTooManyRequests)
}
