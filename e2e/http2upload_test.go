package e2e

import (
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"
)

func TestHTTP2StalledUploadsDoNotHoldUpTheOthers(t *testing.T) {
	w := inFrontOf(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stall" {
			<-t.Context().Done()
		}
		_, _ = io.Copy(io.Discard, r.Body)
	})
	upload := func(ctx context.Context, path string, body io.Reader) error {
		req, _ := http.NewRequestWithContext(ctx, http.MethodPost, w.url(path), body)
		resp, err := webClient.Do(req)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}
	must(t, upload(t.Context(), "/", nil)) // opens the connection that the rest share
	var sent tally
	for range 8 {
		go upload(t.Context(), "/stall", io.TeeReader(noise(1<<40), &sent)) //nolint:errcheck // it never ends well
	}
	for before := int64(-1); sent.Load() != before; time.Sleep(500 * time.Millisecond) {
		before = sent.Load()
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience/2)
	defer cancel()
	must(t, upload(ctx, "/", noise(1<<20)))
}

// A tally counts the bytes written to it.
type tally struct{ atomic.Int64 }

func (n *tally) Write(p []byte) (int, error) {
	n.Add(int64(len(p)))
	return len(p), nil
}
