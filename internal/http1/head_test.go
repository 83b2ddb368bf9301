package http1

import (
	"bufio"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/exchange"
)

// agree reports whether weir accepts the request. If it does, the standard library must find the same
// body in what weir would send on.
func agree(t *testing.T, text string) bool {
	var req exchange.Request
	reader := bufio.NewReaderSize(strings.NewReader(text), 16)
	framing, err := ReadRequest(reader, 1<<10, &req)
	if err != nil {
		return false
	}
	var body []byte
	if framing.Chunked || framing.Length > 0 {
		from := NewBodyReader(reader, framing)
		if body, err = io.ReadAll(&from); err != nil {
			return false
		}
	}
	head := AppendFields(AppendRequestLine(nil, req.Method, "/"), req.Header)
	sent := string(AppendFraming(head, Framing{Length: int64(len(body))})) + string(body)
	rest := bufio.NewReader(strings.NewReader(sent))
	read, err := http.ReadRequest(rest)
	if err != nil {
		t.Fatalf("%q became %q: %v", text, sent, err)
	}
	if got, err := io.ReadAll(read.Body); err != nil || string(got) != string(body) || rest.Buffered() > 0 {
		t.Fatalf("%q became %q, whose body is %q: %v", text, sent, got, err)
	}
	return true
}

var requests = []string{
	"POST /a HTTP/1.1\r\nHost: h\r\nContent-Length: 3\r\nX-A: b\r\nConnection: x-a, close\r\n\r\nabc",
	"PUT /a HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\nTE: trailers\r\n\r\n3;x\r\nabc\r\n0\r\nX-Sum: 1\r\n\r\n",
}

func TestNoAcceptedRequestHidesAnother(t *testing.T) {
	random, accepted := rand.New(rand.NewPCG(1, 1)), 0
	pieces := []string{"", "\r", "\n", "\r\n", " ", "\t", ":", "\x00", "\xff", "0", "Content-Length: 1\r\n", "Transfer-Encoding: chunked\r\n"}
	for range 30_000 {
		text := requests[random.IntN(len(requests))]
		for range 1 + random.IntN(2) {
			at := random.IntN(len(text))
			text = text[:at] + pieces[random.IntN(len(pieces))] + text[at+random.IntN(2):]
		}
		if agree(t, text) {
			accepted++
		}
	}
	if accepted < 3000 {
		t.Errorf("only %d requests were accepted", accepted)
	}
}

func FuzzRequest(f *testing.F) {
	for _, text := range requests {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { agree(t, text) })
}

func FuzzResponse(f *testing.F) {
	f.Add("HTTP/1.1 200 OK\r\nA: b\r\nContent-Length: 1\r\n\r\n")
	f.Add("HTTP/1.0 204\r\nConnection: keep-alive\r\n\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		var resp exchange.Response
		if _, err := ReadResponse(bufio.NewReader(strings.NewReader(text)), 1<<10, &resp); err != nil {
			return
		}
		sent := string(AppendFields(AppendStatusLine(nil, resp.Status, resp.Reason), resp.Header))
		if lines := len(resp.Header) + 1; strings.Count(sent, "\r") != lines || strings.Count(sent, "\n") != lines {
			t.Fatalf("%q became %q", text, sent)
		}
	})
}

func TestChunksAreTakenWholeOnlyIfTheyAre(t *testing.T) {
	for text, want := range map[string]string{
		"1\r\na\r\n2\r\nbc\r\n0\r\n\r\n": "abc",
		"0\r\n\r\n":                      "",
		"9\r\na0\r\n\r\n":                "no",
		"4\r\na0\r\n\r\n":                "no",
		"1\r\na\r\n0\r\nX: 0\r\n\r\n":    "no",
		"1\r\na\r\n0\r\n\r\n0\r\n\r\n":   "no",
	} {
		reader, got := bufio.NewReader(strings.NewReader(text)), "no"
		_, _ = reader.Peek(1)
		body, ok := BufferedChunks(reader, new(exchange.Scratch))
		if ok {
			got = string(body.Bytes)
		}
		if got != want || ok != (reader.Buffered() == 0) {
			t.Errorf("%q: got %q, leaving %d bytes", text, got, reader.Buffered())
		}
	}
}
