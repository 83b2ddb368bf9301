package filter

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/stream"
)

var manyIDs = flag.Int("ids", 200_000, "how many ids TestSizeAndFalsePositives loads")

func open(t *testing.T, dir string) (s *Set, stop func()) {
	engine, err := stream.Start(dir)
	must(t, err)
	s, err = Open(engine, dir)
	must(t, err)
	stop = sync.OnceFunc(func() {
		s.Close()
		engine.Close()
	})
	t.Cleanup(stop)
	return s, stop
}

func await(t *testing.T, s *Set, done func(client.FilterStatus) bool) client.FilterStatus {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if status := s.Status()[0]; done(status) {
			return status
		}
	}
	t.Fatalf("still %+v", s.Status())
	return client.FilterStatus{}
}

func ended(status client.FilterStatus) bool {
	return status.State == client.FilterReady || status.Error != ""
}

// serve answers with the bytes of a whole reply, and then hangs up. One that ends in ... hangs instead.
func serve(t *testing.T, first string) (url string, reply *atomic.Value) {
	reply = new(atomic.Value)
	reply.Store(first)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		text, hangs := strings.CutSuffix(reply.Load().(string), "...")
		fmt.Fprint(conn, text)
		if hangs {
			_, _ = io.Copy(io.Discard, conn)
		}
	}))
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "://", "://me:hunter2@", 1) + "/hunter2?token=hunter2", reply
}

const ok = "HTTP/1.1 200 OK\r\n"

func whole(body string) string {
	return fmt.Sprintf(ok+"Content-Length: %d\r\n\r\n%s", len(body), body)
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprint(w, text)
	w.Close()
	return packed.String()
}

func TestAWholeDownloadIsTaken(t *testing.T) {
	s, _ := open(t, t.TempDir())
	for _, reply := range []string{
		whole("1\n2"),
		whole(gzipped("1\n2\n")),
		ok + "Content-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n4\r\n1\n2\n\r\n0\r\n\r\n",
		ok + "Content-Encoding: gzip\r\n\r\n" + gzipped("1\n2\n"),
		ok + "\r\n" + gzipped("1\n2\n"),
	} {
		url, _ := serve(t, reply)
		s.Apply(skus(url))
		await(t, s, ended)
		expect(t, s, "1", "2", "!3")
	}
}

func TestHTTP2NeedsNoLength(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, lines(0, 5000)) }))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	usual := sources.Transport
	sources.Transport = server.Client().Transport
	t.Cleanup(func() { sources.Transport = usual })
	s, _ := open(t, t.TempDir())
	s.Apply(skus(server.URL))
	await(t, s, ended)
	expect(t, s, "4999", "!5000")
}

func TestABadDownloadRefusesNoIDThatExists(t *testing.T) {
	s, _ := open(t, t.TempDir())
	packed := gzipped("1\n3\n")
	for _, c := range []struct{ reply, want string }{
		{ok + "Content-Length: 9\r\n\r\n1\n3\n", "is cut"},
		{ok + "Content-Length: 9\r\n\r\n1", "is cut"},
		{ok + "Transfer-Encoding: chunked\r\n\r\n4\r\n1\n3\n\r\n", "is cut"},
		{ok + "\r\n1\n3\n", "could not be told"},
		{whole(packed[:len(packed)-4]), "is cut"},
		{ok + "Content-Encoding: gzip\r\n\r\n" + packed[:len(packed)-4], "is cut"},
		{"HTTP/1.1 206 Partial Content\r\nContent-Length: 4\r\n\r\n1\n3\n", "answered 206"},
		{"HTTP/1.1 302 Found\r\nLocation: /hunter2\r\n\r\n", "redirects"},
		{"HTTP/1.1 302 Found\r\nLocation: /hunter2%\r\n\r\n", "no valid HTTP"},
		{whole("\n<!doctype html>\nSorry\n"), "line 2 is HTML"},
		{whole("1\n3\n<b>Fatal error</b>\n"), "line 3 is HTML"},
		{whole(`{"error": "sorry"}`), "JSON"},
		{whole("1\x00\n\x002\x00"), "control character"},
		{whole("1\n3\n" + strings.Repeat("2,", maxLine)), "longer than 1MB"},
		{whole("\r\n \n"), "empty"},
		{"...", "sent nothing"},
		{ok + "Content-Length: 9\r\n\r\n1\n3\n...", "sent nothing"},
	} {
		url, reply := serve(t, c.reply)
		cfg := skus(url)
		if strings.HasSuffix(c.reply, "...") {
			cfg["skus"].Timeout = 300 * time.Millisecond
		}
		s.Apply(cfg)
		if got := await(t, s, ended).Error; !strings.Contains(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%.80q: got %q, want %q", c.reply, got, c.want)
		}
		expect(t, s, "1", "2", "4")

		reply.Store(whole("1\n2\n"))
		s.Apply(cfg)
		await(t, s, func(status client.FilterStatus) bool { return status.Error == "" })
		reply.Store(c.reply)
		s.Apply(cfg)
		await(t, s, func(status client.FilterStatus) bool { return status.Error != "" })
		expect(t, s, "1", "2", "!4")
	}
}

func TestARestartRefusesNoIDThatExists(t *testing.T) {
	dir := t.TempDir()
	url, reply := serve(t, whole(lines(0, 100)))
	restart := func() (*Set, func()) {
		s, stop := open(t, dir)
		s.Apply(skus(url))
		await(t, s, ended)
		return s, stop
	}
	s, stop := restart()
	added := strings.Fields(lines(1000, 1120+maxAtOnce))
	for i := range 120 {
		_, err := s.Add("skus", added[i:i+1])
		must(t, err)
	}
	_, err := s.Add("skus", added[120:])
	must(t, err)
	stop()

	reply.Store(whole(lines(0, 50)))
	s, stop = restart()
	expect(t, s, "99")
	stop()

	reply.Store(whole(lines(0, 100)))
	s, _ = restart()
	expect(t, s, append(added, "99", "!100")...)
}

func TestAdditionsRaceRebuilds(t *testing.T) {
	s, _ := open(t, t.TempDir())
	url, _ := serve(t, whole(lines(0, 2000)))
	cfg := skus(url)
	cfg["skus"].Refresh = time.Microsecond
	s.Apply(cfg)
	var adders sync.WaitGroup
	for adder := range 4 {
		adders.Go(func() {
			for ids := []string{"0"}; s.Status()[0].Loads < 20; {
				ids = append(ids, fmt.Sprint(adder, "/", len(ids)))
				if _, err := s.Add("skus", ids[len(ids)-1:]); err != nil {
					t.Error(err)
				}
				expect(t, s, ids...)
			}
		})
	}
	adders.Wait()
}

func TestSizeAndFalsePositives(t *testing.T) {
	n := *manyIDs
	s, _ := open(t, t.TempDir())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		buffer := make([]byte, 0, bufferSize)
		for id := range int64(n) {
			buffer = append(strconv.AppendInt(buffer, id, 10), '\n')
			if len(buffer) > bufferSize-32 || id == int64(n-1) {
				_, _ = w.Write(buffer)
				buffer = buffer[:0]
			}
		}
	}))
	defer server.Close()
	cfg := skus(server.URL)
	cfg["skus"].FalsePositive = 0.01
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	began := time.Now()
	s.Apply(cfg)
	status := await(t, s, ended)
	took := time.Since(began)
	runtime.ReadMemStats(&after)

	f, passed := s.Get("skus"), 0
	for id := range n {
		if !f.MayHave(strconv.Itoa(id)) {
			t.Fatalf("%d is refused", id)
		}
		if f.MayHave(strconv.Itoa(n + id)) {
			passed++
		}
	}
	rate, allocated := float64(passed)/float64(n), int64(after.TotalAlloc-before.TotalAlloc)
	t.Logf("%d ids: %d bytes, %d allocated, loaded in %v, %.3f%% false positives", n, status.Bytes, allocated, took, 100*rate)
	if status.Bytes > int64(n)*12/10 || allocated > status.Bytes+3<<20 || rate < 0.008 || rate > 0.012 {
		t.Error("the filter is not as configured")
	}
	id := []byte("12")
	if allocs := testing.AllocsPerRun(100, func() { f.MayHave(string(id)) }); allocs != 0 {
		t.Errorf("MayHave allocates %v times", allocs)
	}
}
