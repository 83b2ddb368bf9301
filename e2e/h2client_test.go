package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// An h2Client is an HTTP/2 connection on which a test controls every frame.
type h2Client struct {
	net.Conn
	*http2.Framer
}

// dialHTTP2 opens a connection whose streams may each receive window bytes.
func dialHTTP2(addr string, window uint32) (*h2Client, error) {
	conn, err := dial(addr, "h2")
	if err != nil {
		return nil, err
	}
	c := &h2Client{conn, http2.NewFramer(conn, conn)}
	c.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	_, _ = io.WriteString(conn, http2.ClientPreface)
	_ = c.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: window})
	return c, c.WriteWindowUpdate(0, wideOpen)
}

const (
	wideOpen  = 1 << 30
	frameSize = 16 << 10
)

// head returns a request's fields. Host becomes its authority.
func head(method, target string, fields ...string) []string {
	authority := ":authority: shop.test"
	if i := slices.IndexFunc(fields, func(f string) bool { return strings.HasPrefix(f, "Host:") }); i >= 0 {
		authority, fields = ":authority"+fields[i][len("Host"):], slices.Delete(slices.Clone(fields), i, i+1)
	}
	return append([]string{":method: " + method, ":scheme: https", ":path: " + target, authority}, fields...)
}

// sendFields sends lines of the form "Name: value". A failure to write shows when the response is read.
func (c *h2Client) sendFields(stream uint32, end bool, lines []string) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for _, line := range lines {
		name, value, _ := strings.Cut(line[1:], ":")
		_ = encoder.WriteField(hpack.HeaderField{Name: strings.ToLower(line[:1] + name), Value: strings.Trim(value, " "), Sensitive: true})
	}
	first := block.Next(frameSize)
	_ = c.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: first, EndStream: end, EndHeaders: block.Len() == 0})
	for block.Len() > 0 {
		next := block.Next(frameSize)
		_ = c.WriteContinuation(stream, block.Len() == 0, next)
	}
}

// An h2Response is all that arrived on a stream.
type h2Response struct {
	heads []*http2.MetaHeadersFrame // interim ones, the final one and the trailer
	body  []byte
	reset error
}

// next returns the next frame of a stream.
func (c *h2Client) next(stream uint32) (http2.Frame, error) {
	for {
		if frame, err := c.ReadFrame(); err != nil || frame.Header().StreamID == stream && frame.Header().Type != http2.FrameWindowUpdate {
			return frame, err
		}
	}
}

// receive reads a stream to its end.
func (c *h2Client) receive(stream uint32) (r h2Response) {
	for {
		frame, err := c.next(stream)
		switch f := frame.(type) {
		case *http2.MetaHeadersFrame:
			r.heads = append(r.heads, f)
		case *http2.DataFrame:
			r.body = append(r.body, f.Data()...)
		case *http2.RSTStreamFrame:
			err = http2.StreamError{StreamID: stream, Code: f.ErrCode}
		}
		if r.reset = err; err != nil || frame.Header().Flags.Has(http2.FlagDataEndStream) {
			return r
		}
	}
}

// String returns the heads, the body in quotes, and the reset if there was one.
func (r h2Response) String() string {
	var text strings.Builder
	for _, head := range r.heads {
		for _, f := range head.Fields {
			fmt.Fprintf(&text, "%s: %s\n", f.Name, f.Value)
		}
	}
	return fmt.Sprintf("%s%q\n%v", &text, r.body, r.reset)
}

// exchangeHTTP2 is exchange over HTTP/2. A stream that is refused gives "reset:" and the code.
func exchangeHTTP2(addr, method, target, body string, fields []string) (string, error) {
	c, err := dialHTTP2(addr, wideOpen)
	if err != nil {
		return "", err
	}
	defer c.Close()
	if fields = head(method, target, fields...); body != "" {
		fields = append(fields, fmt.Sprint("Content-Length: ", len(body)))
	}
	c.sendFields(1, body == "", fields)
	for rest := bytes.NewBufferString(body); rest.Len() > 0; {
		piece := rest.Next(frameSize)
		_ = c.WriteData(1, rest.Len() == 0, piece)
	}
	r := c.receive(1)
	for _, f := range r.heads {
		if status, _ := strconv.Atoi(f.PseudoValue("status")); status >= http.StatusOK {
			header := http.Header{}
			for _, field := range f.RegularFields() {
				header.Add(field.Name, field.Value)
			}
			return describe(fmt.Sprint(status, " ", http.StatusText(status)), header, r.body, r.reset)
		}
	}
	if reset, ok := errors.AsType[http2.StreamError](r.reset); ok {
		return fmt.Sprintln("reset:", reset.Code), nil
	}
	return "", r.reset
}
