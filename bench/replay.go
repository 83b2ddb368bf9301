package main

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"slices"
)

// replay sends requests one at a time, so that every server sees them in one order, and checks each reply.
// It returns how many items the server fetched from the origin.
func (s site) replay(ctx context.Context, t trace) (fetched int, err error) {
	items, err := s.catalogue(ctx, t.ids())
	if err != nil {
		return 0, err
	}
	conn, err := s.connect(ctx, new(net.Dialer))
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	before, err := originServed(ctx, s.Origin)
	if err != nil {
		return 0, err
	}
	for _, a := range t {
		if _, err := expect(ctx, conn, s.at(a.target()), nil, items.answer(a)); err != nil {
			return 0, err
		}
	}
	after, err := originServed(ctx, s.Origin)
	return after - before, err
}

// replayWarm is replay of the site's trace, without counting its first requests.
func (s site) replayWarm(ctx context.Context, warmUp int) (fetched int, err error) {
	if _, err := s.replay(ctx, s.requests[:warmUp]); err != nil {
		return 0, err
	}
	return s.replay(ctx, s.requests[warmUp:])
}

// A catalogue is the origin's items by id.
type catalogue map[int][]byte

func (s site) catalogue(ctx context.Context, ids ask) (catalogue, error) {
	slices.Sort(ids)
	all := catalogue{}
	for a := range slices.Chunk(slices.Compact(ids), 500) {
		body, err := s.fromOrigin(ctx, a.target())
		if err != nil {
			return nil, err
		}
		items := []json.RawMessage{body}
		if len(a) > 1 {
			items = nil
			if err := json.Unmarshal(body, &items); err != nil {
				return nil, err
			}
		}
		for i, item := range items {
			all[a[i]] = item
		}
	}
	return all, nil
}

func (c catalogue) answer(a ask) []byte {
	if len(a) == 1 {
		return c[a[0]]
	}
	items := make([][]byte, len(a))
	for i, id := range a {
		items[i] = c[id]
	}
	return slices.Concat([]byte("["), bytes.Join(items, []byte(",")), []byte("]"))
}
