package filter

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/weirproxy/weir/internal/exchange"
)

var sources = &http.Client{
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
	CheckRedirect: exchange.CheckRedirect,
}

// download reads the list at a URL. It gives up after a pause as long as patience.
func (l *list) download(ctx context.Context, url string, patience time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(patience, func() { cancel(fmt.Errorf("the source sent nothing for %v", patience)) })
	defer stalled.Stop()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return discreet(ctx, err)
	}
	req.Header.Set("Cache-Control", "no-cache")
	resp, err := sources.Do(req)
	if err != nil {
		return discreet(ctx, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the source answered %d", resp.StatusCode)
	}
	text, packed, err := unpack(watched{resp.Body, func() { stalled.Reset(patience) }})
	if err != nil {
		return err
	}
	framed := resp.ContentLength >= 0 || len(resp.TransferEncoding) > 0 || resp.ProtoMajor > 1
	if !framed && !packed && !resp.Uncompressed {
		return errors.New("a cut in this reply could not be told from its end; it needs Content-Length, chunks or gzip")
	}
	return l.read(ctx, text)
}

// discreet keeps those parts of a request's error that cannot quote its URL.
func discreet(ctx context.Context, err error) error {
	if failed, ok := errors.AsType[*net.OpError](err); ok && ctx.Err() == nil {
		return failed
	}
	if failed, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failed
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exchange.ErrRedirect):
		return exchange.ErrRedirect
	}
	return errors.New("the source gave no valid HTTP reply")
}

// watched tells when each read begins.
type watched struct {
	io.Reader
	begin func()
}

func (w watched) Read(p []byte) (int, error) {
	w.begin()
	return w.Reader.Read(p)
}
