// Package http1 reads and writes HTTP/1.1 messages, for clients and origins alike.
//
// fasthttp parses and checks each head. Its accessors merge, reorder and re-encode some fields, so
// the fields themselves are cut from the bytes that it has accepted.
package http1

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/valyala/fasthttp"

	"github.com/weirproxy/weir/internal/exchange"
)

// The ways in which a head can be too large.
var (
	ErrLineTooLong  = errors.New("the first line is too long")
	ErrHeadTooLarge = errors.New("the header is too large")
)

// HeadSlack is room beyond max_header for the request line and the fields' punctuation.
const HeadSlack = 4 << 10

// These are far above any real Connection field.
const maxOptions, maxOptionsSize = 32, 1 << 10

// A SyntaxError describes a message that breaks RFC 9112. It quotes nothing from the message.
type SyntaxError string

func (e SyntaxError) Error() string { return string(e) }

// Framing is what a head says about its body and its connection.
type Framing struct {
	Length  int64 // exchange.Unknown without Content-Length
	Chunked bool
	Close   bool   // the connection ends after this exchange
	Upgrade string // the protocol to switch to
}

// HasHead reports whether a head can be read without waiting.
func HasHead(r *bufio.Reader) bool {
	buffered, _ := r.Peek(r.Buffered()) // cannot fail
	// A request without a body ends its buffer, and then need not be searched.
	return bytes.HasSuffix(buffered, endOfHead) || bytes.Contains(buffered, endOfHead)
}

var endOfHead = []byte("\r\n\r\n")

// readHead reads up to and including an empty line.
func readHead(r *bufio.Reader, limit int, scratch *exchange.Scratch) (string, error) {
	head, lineStart := scratch.Tail(), 0
	for {
		piece, err := r.ReadSlice('\n')
		head = append(head, piece...)
		switch line := head[lineStart:]; {
		case len(head) > limit && lineStart == 0:
			return "", ErrLineTooLong
		case len(head) > limit:
			return "", ErrHeadTooLarge
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case errors.Is(err, io.EOF) && len(head) > 0:
			return "", io.ErrUnexpectedEOF
		case err != nil:
			return "", err
		case len(line) < 2 || line[len(line)-2] != '\r':
			return "", SyntaxError("a line ends in LF without CR")
		case line[0] == ' ' || line[0] == '\t':
			return "", SyntaxError("a line starts with white space")
		case len(line) == 2:
			return scratch.Keep(head), nil
		}
		lineStart = len(head)
	}
}

// A parser runs fasthttp over a head that is already in memory.
type parser struct {
	text     strings.Reader
	buffer   *bufio.Reader
	request  fasthttp.RequestHeader
	response fasthttp.ResponseHeader
}

var parsers = sync.Pool{New: func() any {
	p := &parser{buffer: bufio.NewReader(nil)}
	p.request.DisableNormalizing()
	p.response.DisableNormalizing()
	return p
}}

func (p *parser) load(head string) *bufio.Reader {
	p.text.Reset(head)
	if len(head) > p.buffer.Size() {
		p.buffer = bufio.NewReaderSize(nil, 2*len(head))
	}
	p.buffer.Reset(&p.text)
	return p.buffer
}

// describe keeps the part of fasthttp's error that comes before it quotes the message.
func describe(err error) SyntaxError {
	text := err.Error()
	if _, cause, ok := strings.Cut(text, "headers: "); ok {
		text = cause
	}
	text, _, _ = strings.Cut(text, ": buffer size")
	text, _, _ = strings.Cut(text, `"`)
	return SyntaxError(strings.TrimSuffix(strings.TrimRight(text, ": "), " in"))
}

// ReadRequest reads a request's head, of at most limit bytes, into req.
func ReadRequest(r *bufio.Reader, limit int, req *exchange.Request) (Framing, error) {
	if first, _ := r.Peek(1); string(first) == "\x16" {
		return Framing{}, SyntaxError("this looks like TLS, and the listener speaks plain HTTP")
	}
	head, err := readHead(r, limit, &req.Scratch)
	if err != nil {
		return Framing{}, err
	}
	return parseRequest(head, req)
}

func parseRequest(head string, req *exchange.Request) (Framing, error) {
	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	if err := p.request.Read(p.load(head)); err != nil {
		return Framing{}, describe(err)
	}
	line, fields, _ := strings.Cut(head, "\r\n")
	req.Method, line, _ = strings.Cut(line, " ")
	req.Target, req.Proto, _ = strings.Cut(line, " ")
	req.Host = req.Scratch.Keep(append(req.Scratch.Tail(), p.request.Host()...))
	return cutFields(fields, req.Proto, p.request.ContentLength(), &req.Header)
}

// ReadResponse reads a response's head, of at most limit bytes, into resp.
func ReadResponse(r *bufio.Reader, limit int, resp *exchange.Response) (Framing, error) {
	head, err := readHead(r, limit, &resp.Scratch)
	if err != nil {
		return Framing{}, err
	}
	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	if err := p.response.Read(p.load(head)); err != nil {
		return Framing{}, describe(err)
	}
	line, fields, _ := strings.Cut(head, "\r\n")
	proto, line, _ := strings.Cut(line, " ")
	code, reason, _ := strings.Cut(strings.TrimLeft(line, " "), " ")
	if code[0] == '0' || strings.ContainsFunc(reason, isControl) { // fasthttp lets both through
		return Framing{}, SyntaxError("invalid status line")
	}
	resp.Status, resp.Reason, resp.Header = p.response.StatusCode(), reason, resp.Header[:0]
	return cutFields(fields, proto, p.response.ContentLength(), &resp.Header)
}

func isControl(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }

// cutField splits off the first of some lines that fasthttp has accepted.
func cutField(lines string) (field exchange.Field, rest string) {
	end := strings.IndexByte(lines, '\n')
	colon := strings.IndexByte(lines[:end], ':')
	return exchange.Field{Name: lines[:colon], Value: exchange.Trim(lines[colon+1 : end-1])}, lines[end+1:]
}

// cutFields puts the end-to-end fields in header and returns what the others say (RFC 9110, 7.6.1).
func cutFields(lines, proto string, length int, header *exchange.Header) (Framing, error) {
	framing := Framing{Length: exchange.Unknown}
	sized, options := false, ""
	for len(lines) > len("\r\n") {
		var f exchange.Field
		switch f, lines = cutField(lines); {
		case strings.IndexByte(f.Name, ' ') >= 0:
			return framing, SyntaxError("a field name holds white space")
		case f.Is("Content-Length"):
			framing.Length, sized = int64(length), true
		case f.Is("Transfer-Encoding"):
			if proto == "HTTP/1.0" || !strings.EqualFold(f.Value, "chunked") {
				return framing, SyntaxError("unsupported transfer-encoding")
			}
			framing.Chunked = true
		case f.Is("Connection"):
			if options != "" {
				f.Value = options + "," + f.Value
			}
			options = f.Value
			if len(options) > maxOptionsSize || strings.Count(options, ",") > maxOptions {
				return framing, SyntaxError("the connection field is too long")
			}
		case f.Is("Upgrade"):
			framing.Upgrade = f.Value
		case f.Is("TE"):
			if (exchange.Header{f}).Lists("TE", "trailers") {
				header.Add("TE", "trailers")
			}
		case !f.Is("Host") && !f.Is("Keep-Alive") && !isProxyField(f):
			*header = append(*header, f)
		}
	}
	if sized && framing.Chunked {
		return framing, SyntaxError("both content-length and transfer-encoding are present")
	}
	framing.applyConnection(options, proto, header)
	return framing, nil
}

func isProxyField(f exchange.Field) bool {
	return exchange.HasPrefixFold(f.Name, "Proxy-") &&
		f.IsAny("Proxy-Connection", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Authentication-Info")
}

// applyConnection acts on the options in Connection, and removes the fields that they name.
func (framing *Framing) applyConnection(options, proto string, header *exchange.Header) {
	keepAlive, upgrade := proto != "HTTP/1.0", false
	for option := range strings.SplitSeq(options, ",") {
		switch f := (exchange.Field{Name: exchange.Trim(option)}); {
		case f.Name == "" || f.Is("TE"):
		case f.Is("keep-alive"):
			keepAlive = true
		case f.Is("close"):
			framing.Close = true
		case f.Is("upgrade"):
			upgrade = true
		default:
			header.Del(f.Name)
		}
	}
	framing.Close = framing.Close || !keepAlive
	if !upgrade {
		framing.Upgrade = ""
	}
}
