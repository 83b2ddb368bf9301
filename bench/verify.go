package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// client leaves encodings to its callers and ignores proxy settings.
var client = &http.Client{Transport: &http.Transport{DisableCompression: true}, Timeout: 5 * time.Second}

// verifyReplies checks every URL against the origin, since wrk looks at no bodies.
func verifyReplies(ctx context.Context, s site) error {
	want, err := fetch(ctx, s.url(s.Origin, 1), "")
	if err != nil {
		return err
	}
	for id := 1; id <= urls; id++ {
		url := s.url(s.Listen, id)
		got, err := fetch(ctx, url, s.encoding())
		if err != nil {
			return err
		}
		if !bytes.Equal(got, want) {
			return fmt.Errorf("%s: the body differs from the origin's", url)
		}
	}
	return nil
}

// verifyOriginTraffic checks that a run measured what its scenario claims.
func verifyOriginTraffic(sc scenario, requests, served int) error {
	switch {
	case sc.hits && served > 0:
		return fmt.Errorf("%d of %d requests missed the cache", served, requests)
	case !sc.hits && served < requests:
		return fmt.Errorf("only %d of %d requests reached the origin", served, requests)
	}
	return nil
}

// originServed returns how many bodies the origin has sent.
func originServed(ctx context.Context, addr string) (int, error) {
	body, err := fetch(ctx, "http://"+addr+"/served", "")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(body))
}

// fetch insists on a 200 in the given encoding, "gzip" or none, and returns its decoded body.
func fetch(ctx context.Context, url, encoding string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return nil, err
	}
	if encoding != "" {
		req.Header.Set("Accept-Encoding", encoding)
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()

	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: status %s", url, resp.Status)
	}
	if got := resp.Header.Get("Content-Encoding"); got != encoding {
		return nil, fmt.Errorf("%s: Content-Encoding is %q, want %q", url, got, encoding)
	}
	body := resp.Body
	if encoding != "" {
		if body, err = gzip.NewReader(body); err != nil {
			return nil, fmt.Errorf("%s: %w", url, err)
		}
	}
	return io.ReadAll(body)
}
