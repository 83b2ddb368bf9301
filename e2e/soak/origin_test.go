package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

type fault int32

const (
	healthy fault = iota
	failing
	slow
	hanging
	cutting
	killed // one of the two servers
)

// recovery is how long health checks and breakers may take to trust the backend again.
const recovery = 8 * time.Second

// An origin is a backend of two servers.
type origin struct {
	servers []string
	handler http.Handler
	socket  string
	mortal  *http.Server
	fault   atomic.Int32
	healed  atomic.Int64 // in Unix nanoseconds
}

func startOrigin(t *testing.T, l *ledger) *origin {
	// The server that is killed has a Unix socket, since another program could take a port meanwhile.
	o := &origin{handler: application(l), socket: filepath.Join(t.TempDir(), "origin")}
	lasting := httptest.NewServer(o)
	t.Cleanup(lasting.Close)
	must(t, o.revive())
	t.Cleanup(func() { o.mortal.Close() })
	o.servers = []string{lasting.URL, "unix:" + o.socket}
	return o
}

// startSink starts a bare server, which takes anything.
func startSink(t *testing.T) string {
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	t.Cleanup(sink.Close)
	return sink.URL
}

func (o *origin) revive() error {
	l, err := net.Listen("unix", o.socket)
	if err == nil {
		o.mortal = &http.Server{Handler: o}
		go o.mortal.Serve(l) //nolint:errcheck // it ends by Close
	}
	return err
}

// suffer has each fault in turn.
func (o *origin) suffer(ctx context.Context, each time.Duration) error {
	for f := failing; f <= killed; f++ {
		o.fault.Store(int32(f))
		if f == killed {
			o.mortal.Close()
		}
		pause(ctx, each)
	}
	err := o.revive()
	o.healed.Store(time.Now().UnixNano())
	o.fault.Store(int32(healthy))
	return err
}

func (o *origin) sickSince(t time.Time) bool {
	return fault(o.fault.Load()) != healthy || t.Add(-recovery).UnixNano() < o.healed.Load()
}

func (o *origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/healthz" { // it passes, so that requests meet the faults
		return
	}
	switch fault(o.fault.Load()) {
	case failing:
		if crc32.ChecksumIEEE([]byte(r.RequestURI))%3 != 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
	case slow:
		pause(r.Context(), 300*time.Millisecond)
	case hanging:
		pause(r.Context(), min(*length/8, 4*time.Second))
		panic(http.ErrAbortHandler)
	case cutting:
		if r.Method == http.MethodGet {
			w.Header().Set("Content-Length", "100000")
			fmt.Fprint(w, strings.Repeat("cut ", 5000))
			return
		}
	}
	o.handler.ServeHTTP(w, r)
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// document is the one right body for a path, of up to some 16 KB.
func document(path string) string {
	return fmt.Sprintf(`{"id":%q,"text":%q}`, path, strings.Repeat(path, 150+int(crc32.ChecksumIEEE([]byte(path))%1200)))
}

func items(ids string) string {
	var list []string
	for id := range strings.SplitSeq(ids, ",") {
		list = append(list, fmt.Sprintf(`{"id":%s,"name":"item %[1]s"}`, id))
	}
	return "[" + strings.Join(list, ",") + "]"
}

func application(l *ledger) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Made", time.Now().Format(time.RFC3339Nano))
		w.Header().Set("Etag", `"1"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(document(r.URL.Path)))
	})
	mux.HandleFunc("GET /batch", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, items(r.FormValue("ids")))
	})
	mux.HandleFunc("GET /large", func(w http.ResponseWriter, _ *http.Request) {
		for range 200 {
			fmt.Fprint(w, document("/large"))
		}
	})
	mux.HandleFunc("GET /events", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, document("/events"))
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done() // only weir's hanging up ends it
	})
	mux.HandleFunc("POST /echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	})
	mux.HandleFunc("POST /refuse", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadRequest) })
	mux.HandleFunc("POST /work/{consumer}", func(w http.ResponseWriter, r *http.Request) {
		var n note
		if json.NewDecoder(r.Body).Decode(&n) != nil || l.work(r.PathValue("consumer"), n) != nil {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	return mux
}
