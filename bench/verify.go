package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
)

// verifyReplies checks every URL against the origin, since wrk and h2load look at no bodies.
func verifyReplies(ctx context.Context, s site) error {
	if s.requests != nil {
		_, err := s.replay(ctx, s.requests)
		return err
	}
	conn, err := s.connect(ctx, new(net.Dialer))
	if err != nil {
		return err
	}
	defer conn.Close()
	for id := 1; id <= s.urlCount(); id++ {
		want, err := s.fromOrigin(ctx, s.target(id))
		if err != nil {
			return err
		}
		if _, err := expect(ctx, conn, s.url(id), s.header(id), want); err != nil {
			return err
		}
	}
	return nil
}

// expect insists on a 200 with the given body, and returns its header.
func expect(ctx context.Context, via http.RoundTripper, url string, header http.Header, want []byte) (http.Header, error) {
	got, err := fetch(ctx, via, url, header)
	if err == nil && !bytes.Equal(got.body, want) {
		err = fmt.Errorf("%s: %w", url, errWrongBody)
	}
	return got.header, err
}

var errWrongBody = errors.New("the body differs from the origin's")

// originBody is what every URL must answer with, in a scenario of one body.
func (s site) originBody(ctx context.Context) ([]byte, error) { return s.fromOrigin(ctx, s.path) }

func (s site) fromOrigin(ctx context.Context, target string) ([]byte, error) {
	got, err := fetch(ctx, client, "http://"+s.Origin+target, nil)
	return got.body, err
}

// verifyOriginTraffic checks that a run measured what its scenario claims.
func verifyOriginTraffic(sc site, requests, served int) error {
	switch {
	case sc.Missing && served < requests*3/4:
		return fmt.Errorf("only %d of %d requests missed the cache", served, requests)
	case sc.Missing:
	case sc.hits && served > min(sc.Keys, requests/1000): // Among many keys, a few may not have been stored.
		return fmt.Errorf("%d of %d requests missed the cache", served, requests)
	case !sc.hits && served < requests:
		return fmt.Errorf("only %d of %d requests reached the origin", served, requests)
	}
	return nil
}

// originServed returns how many bodies the origin has sent. Each item of a batch counts as one.
func originServed(ctx context.Context, addr string) (int, error) {
	got, err := fetch(ctx, client, "http://"+addr+"/served", nil)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(got.body))
}
