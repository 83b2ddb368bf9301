package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
)

// The guards that a row may have.
const (
	checks = "checks"
	agents = "agents"
	tokens = "jwt"
)

// guardedTarget is the share of its plain hits that weir aims to keep behind the checks.
const guardedTarget = 0.85

func guarded(ctx context.Context, c contest) (string, error) {
	results, err := c.compare(ctx)
	if err != nil {
		return "", err
	}
	t := table{append(throughputHeadings(), "weir / peer", "guarded / plain", "target")}
	for _, r := range results {
		var ratio, kept, target string
		if weir, ok := find(results, subject, r.setup); ok && r.name != subject {
			ratio = times(weir.over(r))
		}
		if plain, ok := find(results, r.name, setup{}); ok && r.Guard != "" {
			kept = times(r.over(plain))
			if r.name == subject && r.Guard == checks {
				target = verdict(times(guardedTarget), r.over(plain) >= guardedTarget)
			}
		}
		t.add(append(r.cells(), ratio, kept, target)...)
	}
	return t.String(), nil
}

// A refusal is a request that a guard must turn away.
type refusal struct {
	from   net.IP // Any, if nil.
	url    string
	header http.Header
	status statusError
}

func (s site) refusals() []refusal {
	switch s.Guard {
	case checks:
		return []refusal{
			{from: deniedAddress(listLength), url: s.url(1), status: http.StatusForbidden},
			{url: s.url(urls + 1), status: http.StatusBadRequest},
			{url: s.url(1) + "&sort=weight", status: http.StatusBadRequest},
		}
	case agents:
		return []refusal{{url: s.url(1), header: http.Header{"User-Agent": {deniedAgent(listLength)}}, status: http.StatusForbidden}}
	case tokens:
		return []refusal{
			{url: s.url(1), status: http.StatusUnauthorized},
			{url: s.url(1), header: bearer(1, "another secret"), status: http.StatusUnauthorized},
		}
	}
	return nil
}

// verifyRefusals checks that the guards are on, and that their lists were read to the end.
func verifyRefusals(ctx context.Context, s site) error {
	for _, r := range s.refusals() {
		conn, err := s.connect(ctx, &net.Dialer{LocalAddr: &net.TCPAddr{IP: r.from}})
		if err != nil {
			return err
		}
		_, err = fetch(ctx, conn, r.url, r.header)
		_ = conn.Close()
		if !errors.Is(err, r.status) {
			return errors.Join(fmt.Errorf("%s was not refused with %w", r.url, r.status), err)
		}
	}
	return nil
}
