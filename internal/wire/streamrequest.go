package wire

import (
	"errors"
	"io"
	"net/http"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/http1"
)

func (s *stream) readRequest() error {
	req := &s.req
	method := s.Head.PseudoValue("method")
	s.isHead = method == http.MethodHead
	if method == http.MethodConnect {
		req.Method = method
		return errConnect
	}
	framing, err := http1.ConvertRequest(s.Head, int(s.conn.Limits().MaxHeader)+http1.HeadSlack, req)
	req.Proto, req.Body.Length = "HTTP/2.0", framing.Length
	switch {
	case err != nil:
		return readError(err, "header")
	case req.Target[0] != '/' && req.Target != "*":
		req.Target = "" // it may hold a password, and would be logged
		return exchange.Refuse(http.StatusBadRequest, "the request's target is not a path")
	case !s.HasBody && framing.Length > 0:
		return errWrongLength
	case !s.HasBody:
		return nil
	}

	expects := req.Header.Lists("Expect", "100-continue")
	s.upload = &streamUpload{in: s.Stream, length: framing.Length, expects: expects}
	if framing.Length == 0 || req.IsRead() && !expects { // some clients end even a GET with an empty frame of its own
		if _, err := s.upload.Read(nil); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	req.Body.Stream = s.upload
	if req.Header.Has("Trailer") {
		req.Body.Length = exchange.Unknown // only chunks can carry a trailer to the origin
	}
	return nil
}
