package main

import (
	"context"
	"fmt"
	"strconv"
)

const (
	tierKeys   = 40_000
	tierMemory = "1MB"
	singles    = "single keys"
	batches    = "batches"

	leastFromStore = 0.9 // A turn may begin with keys that the last one left in memory.
	shardsBefore   = 4
)

// tierRows have lru, under which a cycle through more keys than fit never hits the memory.
func tierRows() []row {
	var rows []row
	for _, store := range stores {
		for _, kind := range []string{singles, batches} {
			rows = append(rows, row{subject, setup{Store: store.name, Policy: "lru", Memory: tierMemory, Trace: kind}})
		}
	}
	return rows
}

func (s setup) keysAtATime() int {
	if s.Trace == batches {
		return batchSize
	}
	return 1
}

func tierTrace(s setup) trace { return scan(1, tierKeys, s.keysAtATime()) }

func tier(ctx context.Context, c contest) (string, error) {
	speed, err := c.tierSpeed(ctx)
	if err != nil {
		return "", err
	}
	moves, err := c.tierMoves(ctx)
	return speed + "\nA fifth shard is added to four:\n\n" + moves, err
}

func (c contest) tierSpeed(ctx context.Context) (string, error) {
	shards, stop, err := c.startShards(ctx, 1)
	defer stop()
	if err != nil {
		return "", err
	}
	c.shards = shards
	results, err := c.compare(ctx)
	if err != nil {
		return "", err
	}
	t := table{{"store", "hits / CPU s", "hits/s", "requests/s", "p99", "keys from the store"}}
	for _, r := range results {
		m := r.median()
		share := m.storeHits / float64(r.keysAtATime())
		if share < leastFromStore {
			return "", fmt.Errorf("%s: only %s of the keys came from the store", r, percent(share))
		}
		t.add(r.Store+", "+r.Trace,
			thousands(medianOf(r.samples, func(s sample) float64 { return s.storeHits * s.perCPUSecond })),
			thousands(medianOf(r.samples, func(s sample) float64 { return s.storeHits * s.perSecond })),
			// The hits of requests that wrk abandons at its end can take the share over the whole.
			thousands(m.perSecond), latency(m.p99Millis), percent(min(share, 1)))
	}
	return t.String(), nil
}

func (c contest) tierMoves(ctx context.Context) (string, error) {
	shards, stop, err := c.startShards(ctx, shardsBefore+1)
	defer stop()
	if err != nil {
		return "", err
	}
	t := table{{"store", "keys", "moved", "share"}}
	for _, e := range c.entrants {
		if e.Trace != batches {
			continue
		}
		moved, err := c.moved(ctx, e, shards[e.Store])
		if err != nil {
			return "", fmt.Errorf("%s: %w", e, err)
		}
		t.add(e.Store, strconv.Itoa(tierKeys), strconv.Itoa(moved), percent(float64(moved)/tierKeys))
	}
	return t.String(), nil
}

// moved counts the keys that a node with all the shards must fetch again, after one without the last stored them.
func (c contest) moved(ctx context.Context, e entrant, shards []string) (int, error) {
	// The first node fetches every key. The second shows that a new node alone loses none.
	for _, want := range []int{tierKeys, 0} {
		fetched, err := c.fetchedByNewNode(ctx, e, shards[:shardsBefore])
		if err != nil {
			return 0, err
		}
		if fetched != want {
			return 0, fmt.Errorf("with %d shards, a node fetched %d keys, want %d", shardsBefore, fetched, want)
		}
	}
	return c.fetchedByNewNode(ctx, e, shards)
}

func (c contest) fetchedByNewNode(ctx context.Context, e entrant, shards []string) (int, error) {
	c.shards = map[string][]string{e.Store: shards}
	in, err := c.enter(ctx, e)
	if err != nil {
		return 0, err
	}
	defer in.stop()
	return in.replay(ctx, in.requests)
}
