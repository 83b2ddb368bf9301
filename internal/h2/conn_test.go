package h2

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

type host func(*Stream)

func (h host) Serve(s *Stream) { h(s) }

func (host) Limits() *config.Clients {
	const long = 20 * time.Second
	return &config.Clients{HeaderTimeout: long, BodyTimeout: long, SendTimeout: long, IdleTimeout: long}
}

// echo answers with the request's body as it arrives, under a header that takes several frames.
func echo(s *Stream) {
	err := s.WriteHead(http.StatusOK, exchange.Header{{Name: "X-Long", Value: strings.Repeat("~", 2*frameSize)}, {Name: "Connection", Value: "close"}}, false)
	for piece := make([]byte, 50_000); err == nil; {
		var n int
		if n, err = s.Read(piece); err == nil || errors.Is(err, io.EOF) {
			_, failure := s.WriteData(piece[:n], err != nil)
			err = cmp.Or(err, failure)
		}
	}
}

// listen serves one connection, and waits for its end when the test does.
func listen(t *testing.T, h host) string {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() {
		defer listener.Close()
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			NewConn(conn, h, 1<<20).Serve()
		}
	})
	return listener.Addr().String()
}

func TestBodiesArriveWholeThroughNarrowWindows(t *testing.T) {
	url := "http://" + listen(t, echo)
	transport := &http.Transport{Protocols: new(http.Protocols), MaxConnsPerHost: 1, HTTP2: &http.HTTP2Config{
		StrictMaxConcurrentRequests: true, MaxDecoderHeaderTableSize: 1, MaxReceiveBufferPerConnection: 70_000, MaxReceiveBufferPerStream: 9000,
	}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	defer transport.CloseIdleConnections()
	var clients sync.WaitGroup
	defer clients.Wait()
	for seed := range 100 {
		clients.Go(func() {
			noise := rand.NewChaCha8([32]byte{byte(seed)})
			sent := make([]byte, rand.New(noise).IntN(3*streamWindow)*min(seed, 1))
			_, _ = noise.Read(sent)
			req, _ := http.NewRequest(http.MethodPost, url, bytes.NewReader(sent))
			resp, err := transport.RoundTrip(req)
			if err != nil {
				t.Error(err)
				return
			}
			defer resp.Body.Close()
			if seed%10 == 9 {
				return // which resets the stream
			}
			if got, err := io.ReadAll(resp.Body); err != nil || !bytes.Equal(got, sent) || len(resp.Header.Get("X-Long")) != 2*frameSize {
				t.Errorf("seed %d: %d bytes came back as %d: %v", seed, len(sent), len(got), err)
			}
		})
	}
}

// A peer writes a client's frames.
type peer struct{ *http2.Framer }

func greet(w io.Writer, r io.Reader) peer {
	p := peer{http2.NewFramer(w, r)}
	_, _ = io.WriteString(w, http2.ClientPreface)
	_ = p.WriteSettings()
	return p
}

func dial(t *testing.T, addr string) (peer, net.Conn) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
	return greet(conn, conn), conn
}

func (p peer) ask(id uint32, end bool) {
	var block bytes.Buffer
	for _, f := range [][2]string{{":method", "POST"}, {":scheme", "https"}, {":path", "/"}} {
		_ = hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: f[0], Value: f[1]})
	}
	_ = p.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: end})
}

// next returns the next frame of some types, in a few words.
func (p peer) next(kinds ...http2.FrameType) string {
	for {
		frame, err := p.ReadFrame()
		if err != nil {
			return err.Error()
		}
		if head := frame.Header(); slices.Contains(kinds, head.Type) {
			if reset, ok := frame.(*http2.RSTStreamFrame); ok {
				return fmt.Sprint(reset.ErrCode, " ", head.StreamID)
			}
			return fmt.Sprint(head.Type, " ", head.StreamID)
		}
	}
}

func TestResetsBuyNoMoreHandlers(t *testing.T) {
	var begun atomic.Int32
	release := make(chan struct{})
	p, _ := dial(t, listen(t, func(s *Stream) {
		begun.Add(1)
		<-release
		_ = s.WriteHead(http.StatusOK, nil, true)
	}))
	id := uint32(1)
	for ; id < 20_000; id += 2 {
		p.ask(id, true)
		_ = p.WriteRSTStream(id, http2.ErrCodeCancel)
	}
	for i := range uint32(maxStreams + 1) {
		p.ask(id+2*i, true)
	}
	if got, want := p.next(http2.FrameRSTStream), fmt.Sprint("REFUSED_STREAM ", id+2*maxStreams); got != want || begun.Load() > maxStreams {
		t.Errorf("got %s with %d handlers, want %s", got, begun.Load(), want)
	}
	close(release)
	for range maxStreams {
		if got := p.next(http2.FrameHeaders, http2.FrameRSTStream); !strings.HasPrefix(got, "HEADERS") {
			t.Fatalf("a request that has waited gets %s", got)
		}
	}
	if begun.Load() != 2*maxStreams {
		t.Errorf("%d handlers have run", begun.Load())
	}
}

func TestAClientThatDoesNotReadIsNotReadEither(t *testing.T) {
	_, conn := dial(t, listen(t, echo))
	var pings bytes.Buffer
	for frames := http2.NewFramer(&pings, nil); pings.Len() < 64<<10; {
		_ = frames.WritePing(false, [8]byte{})
	}
	for sent := 0; sent < 64<<20; sent += pings.Len() {
		_ = conn.SetWriteDeadline(time.Now().Add(500 * time.Millisecond))
		if _, err := conn.Write(pings.Bytes()); err != nil {
			return
		}
	}
	t.Error("the answers to 64 MB of pings are kept")
}

func TestDataPastTheWindowEndsOnlyItsStream(t *testing.T) {
	p, _ := dial(t, listen(t, func(s *Stream) {
		for s.HasBody && !s.Gone() {
			time.Sleep(time.Millisecond)
		}
		_ = s.WriteHead(http.StatusOK, nil, true)
	}))
	p.ask(1, false)
	for range streamWindow/frameSize + 5 {
		_ = p.WriteData(1, false, make([]byte, frameSize))
	}
	p.ask(3, true)
	if got := p.next(http2.FrameRSTStream) + ", " + p.next(http2.FrameHeaders, http2.FrameRSTStream); got != "FLOW_CONTROL_ERROR 1, HEADERS 3" {
		t.Error(got)
	}
}

func TestAnEndNeedsNoWindow(t *testing.T) {
	spent := make(chan struct{})
	p, conn := dial(t, listen(t, func(s *Stream) {
		_ = s.WriteHead(http.StatusOK, nil, false)
		if s.id == 1 {
			<-spent
			for s.conn.turn.TryLock() { // until the other stream waits for the connection's window
				s.conn.turn.Unlock()
				time.Sleep(time.Millisecond)
			}
			_, _ = s.WriteData(nil, true)
			return
		}
		_, _ = s.WriteData(make([]byte, firstWindow), false)
		close(spent)
		_, _ = s.WriteData([]byte("more"), true)
	}))
	_ = conn.SetDeadline(time.Now().Add(5 * time.Second))
	_ = p.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: maxWindow})
	p.ask(1, true)
	p.ask(3, true)
	for got := ""; got != "DATA 1"; {
		if got = p.next(http2.FrameData); !strings.HasPrefix(got, "DATA") {
			t.Fatal(got)
		}
	}
}

func TestFramesWakeOnlyTheirOwnStream(t *testing.T) {
	var looks atomic.Int32
	waiting := make(chan struct{})
	p, _ := dial(t, listen(t, func(s *Stream) {
		if s.id != 1 {
			echo(s)
			return
		}
		s.conn.mu.Lock()
		defer s.conn.mu.Unlock()
		close(waiting)
		await(&s.moved, time.Now().Add(time.Minute), func() bool { return looks.Add(1) < 0 || s.Gone() })
	}))
	p.ask(1, false)
	<-waiting
	p.ask(3, false)
	for range 50 {
		_ = p.WriteWindowUpdate(0, 1)
		_ = p.WriteWindowUpdate(3, 1)
		_ = p.WriteSettings()
		_ = p.WriteData(3, false, []byte("a"))
		p.next(http2.FrameData)
	}
	if looks.Load() > 2 {
		t.Errorf("a stream that waits has looked %d times", looks.Load())
	}
}

// A tape is a connection on which all has been said.
type tape struct {
	io.Reader
	sent bytes.Buffer
}

func (t *tape) Write(p []byte) (int, error)   { return t.sent.Write(p) }
func (*tape) SetReadDeadline(time.Time) error { return nil }

// Whatever a client sends, the connection ends, and all that it has sent are frames.
func FuzzFrames(f *testing.F) {
	var script bytes.Buffer
	p := greet(&script, nil)
	p.ask(1, false)
	_ = p.WriteDataPadded(1, false, []byte("abc"), []byte{0})
	_ = p.WriteWindowUpdate(1, 5)
	_ = p.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, EndHeaders: true, EndStream: true})
	_ = p.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1}, http2.Setting{ID: http2.SettingHeaderTableSize})
	p.ask(3, true)
	_ = p.WritePriority(5, http2.PriorityParam{})
	_ = p.WritePing(false, [8]byte{})
	_ = p.WriteRSTStream(3, http2.ErrCodeCancel)
	f.Add(script.Bytes()[len(http2.ClientPreface):])
	f.Fuzz(func(t *testing.T, frames []byte) {
		link := &tape{Reader: io.MultiReader(strings.NewReader(http2.ClientPreface), bytes.NewReader(frames))}
		NewConn(link, host(echo), 1<<10).Serve()
		answers := http2.NewFramer(nil, &link.sent)
		for answers.ReadMetaHeaders = hpack.NewDecoder(tableSize, nil); link.sent.Len() > 0; {
			if _, err := answers.ReadFrame(); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestARequestThatCrossesGoAwayIsServed(t *testing.T) {
	conns := make(chan *Conn, 2)
	p, _ := dial(t, listen(t, func(s *Stream) {
		_ = s.WriteHead(http.StatusOK, nil, true)
		conns <- s.conn
	}))
	p.ask(1, true)
	(<-conns).GoAway(time.Minute)
	p.next(http2.FrameGoAway)
	if p.ask(3, true); p.next(http2.FrameHeaders) != "HEADERS 3" {
		t.Error("it is not answered")
	}
}
