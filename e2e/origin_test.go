package e2e

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
)

// An origin is a backend whose replies a script sets, path by path.
type origin struct {
	server *http.Server
	addr   string

	mu      sync.Mutex
	replies map[string]*reply
	counts  map[string]int
	seen    map[string]string          // the bytes of the last request
	gates   map[string][]chan struct{} // of the replies that are not yet released, oldest first
}

// A reply is set by the script command of that name. In its header and body, {n} stands for the number
// of the fetch and {Name} for a field of the request.
type reply struct {
	header []string
	status int
	body   string
	pad    int
	raw    string
	gate   chan struct{}

	hold, stall, cut, drop, gzip, chunked bool
}

func parseReply(args []string) (*reply, error) {
	r, flags := new(reply), flag.NewFlagSet("reply", flag.ContinueOnError)
	flags.IntVar(&r.status, "status", http.StatusOK, "")
	flags.StringVar(&r.body, "body", "copy {n}", "")
	flags.IntVar(&r.pad, "pad", 0, "add this many dots to the body")
	flags.StringVar(&r.raw, "raw", "", "send these bytes, with Go's escapes, and close")
	flags.BoolVar(&r.hold, "hold", false, "wait for release before the header")
	flags.BoolVar(&r.stall, "stall", false, "wait for release before the body's last byte")
	flags.BoolVar(&r.cut, "cut", false, "close before the body's last byte")
	flags.BoolVar(&r.drop, "drop", false, "close without answering")
	flags.BoolVar(&r.gzip, "gzip", false, "compress, whatever the request accepts")
	flags.BoolVar(&r.chunked, "chunked", false, "")
	err := flags.Parse(args)
	r.header = flags.Args()
	return r, err
}

// A recorder keeps what the server reads from a connection.
type recorder struct {
	net.Conn
	mu   sync.Mutex
	read bytes.Buffer
}

func (r *recorder) Read(p []byte) (int, error) {
	n, err := r.Conn.Read(p)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.read.Write(p[:n])
	return n, err
}

func (r *recorder) take() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return string(r.read.Next(r.read.Len()))
}

type recording struct{ net.Listener }

func (l recording) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &recorder{Conn: conn}, err
}

func newOrigin(listener net.Listener) *origin {
	o := &origin{
		addr: listener.Addr().String(), replies: map[string]*reply{}, counts: map[string]int{},
		seen: map[string]string{}, gates: map[string][]chan struct{}{},
	}
	o.server = &http.Server{Handler: o, ConnContext: func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, o, c)
	}}
	go o.server.Serve(recording{listener}) //nolint:errcheck // it ends with the script
	return o
}

func (o *origin) set(path string, r *reply) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.replies[path] = r; r.hold || r.stall {
		r.gate = make(chan struct{})
		o.gates[path] = append(o.gates[path], r.gate)
	}
}

func (o *origin) release(path string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	close(o.gates[path][0])
	o.gates[path] = o.gates[path][1:]
}

func (o *origin) record(path string) (count int, last string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.counts[path], o.seen[path]
}

var placeholder = regexp.MustCompile(`\{[\w-]+\}`)

func (o *origin) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if _, err := io.Copy(io.Discard, req.Body); err != nil {
		return
	}
	path, _, _ := strings.Cut(req.RequestURI, "?")
	o.mu.Lock()
	o.counts[path]++
	o.seen[path] = req.Context().Value(o).(*recorder).take()
	n, r := o.counts[path], o.replies[path]
	o.mu.Unlock()
	if r == nil {
		r, _ = parseReply(nil)
	}
	wait := func() {
		select {
		case <-r.gate:
		case <-req.Context().Done():
		}
	}
	if r.hold {
		wait()
	}
	req.Header.Set("n", strconv.Itoa(n))
	req.Header.Set("Host", req.Host)
	r.send(w, req, wait)
}

func (r *reply) send(w http.ResponseWriter, req *http.Request, wait func()) {
	fill := func(text string) string {
		return placeholder.ReplaceAllStringFunc(text, func(name string) string { return req.Header.Get(name[1 : len(name)-1]) })
	}
	control := http.NewResponseController(w)
	if r.drop || r.raw != "" {
		conn, _, _ := control.Hijack()
		defer conn.Close()
		fmt.Fprint(conn, unescape(r.raw))
		return
	}
	w.Header().Set("Content-Type", "text/plain")
	for _, line := range r.header {
		name, value, _ := strings.Cut(line, ": ")
		if name == "Content-Type" {
			w.Header().Del(name)
		}
		w.Header().Add(name, fill(value))
	}
	body := []byte(fill(r.body) + strings.Repeat(".", r.pad))
	if r.gzip {
		var packed bytes.Buffer
		z := gzip.NewWriter(&packed)
		_, _ = z.Write(body)
		z.Close()
		body = packed.Bytes()
		w.Header().Set("Content-Encoding", "gzip")
	}
	if r.status == http.StatusOK && !r.cut && !r.stall && !r.chunked {
		modified, _ := time.Parse(http.TimeFormat, w.Header().Get("Last-Modified"))
		http.ServeContent(w, req, "", modified, bytes.NewReader(body)) // which answers conditions and ranges
		return
	}
	if !r.chunked {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	}
	w.WriteHeader(r.status)
	last := max(len(body)-1, 0)
	_, _ = w.Write(body[:last])
	if r.chunked || r.cut || r.stall {
		_ = control.Flush()
	}
	if r.stall {
		wait()
	}
	if r.cut {
		panic(http.ErrAbortHandler)
	}
	_, _ = w.Write(body[last:])
}

// unescape reads the escapes of a Go string.
func unescape(text string) string {
	plain, err := strconv.Unquote(`"` + strings.ReplaceAll(text, `"`, `\"`) + `"`)
	if err != nil {
		panic(fmt.Sprintf("bad escape in %s", text))
	}
	return plain
}
