package outbox

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/weirproxy/weir/client"
)

const (
	pageSize = 4 << 20
	// publishWithin bounds the wait for a node that hangs.
	publishWithin = 15 * time.Second
	longestPause  = time.Second
)

// A Relay moves committed messages from the table to weir.
//
// Any number may run on one table, and they need no lock. Each publishes from the oldest row on and deletes only what
// weir has confirmed, and weir drops what another has brought first. None keeps a cursor, so a transaction that commits
// late is not passed over.
//
// A message that weir can never take, for a bad topic say, is set aside: its row stays, with the reason in refusal.
type Relay struct {
	DB     *sql.DB
	Client *client.Client
	// Poll is how often an empty table is read. The default is 100 ms.
	Poll time.Duration
	// Logger is where failures are reported. The default is [slog.Default].
	Logger *slog.Logger
}

// Run relays until ctx ends, and waits out any outage of the database or of weir.
func (r Relay) Run(ctx context.Context) {
	poll := cmp.Or(max(r.Poll, 0), 100*time.Millisecond)
	for pause := poll; ; {
		if err := r.Flush(ctx); err == nil {
			pause = poll
		} else if ctx.Err() == nil {
			r.log().Warn("cannot relay the outbox; trying again", "error", err)
			pause = max(poll, min(2*pause, longestPause))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

// Flush relays until no message waits, or until the first failure.
func (r Relay) Flush(ctx context.Context) error {
	for {
		page, err := r.read(ctx)
		if err == nil && len(page) == 0 {
			return nil
		}
		if err == nil {
			var confirmed []string
			confirmed, err = r.publish(ctx, page)
			err = errors.Join(err, r.delete(ctx, confirmed))
		}
		if err != nil {
			return fmt.Errorf("outbox: %w", err)
		}
	}
}

func (r Relay) log() *slog.Logger { return cmp.Or(r.Logger, slog.Default()) }

type row struct {
	id      int64
	message client.Publication
}

func (r Relay) read(ctx context.Context) (page []row, err error) {
	rows, err := r.DB.QueryContext(ctx, `SELECT id, message FROM weir_outbox WHERE refusal IS NULL ORDER BY id LIMIT $1`, client.MaxBatch)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for size := 0; size < pageSize && rows.Next(); {
		var next row
		var text []byte
		if err := rows.Scan(&next.id, &text); err != nil {
			return nil, err
		}
		if err := json.Unmarshal(text, &next.message); err != nil {
			return nil, fmt.Errorf("row %d: %w", next.id, err)
		}
		page = append(page, next)
		size += len(text)
	}
	return page, rows.Err()
}

// publish returns the ids of the rows that weir has. It stops after a batch in which one has to wait.
func (r Relay) publish(ctx context.Context, page []row) (confirmed []string, err error) {
	for len(page) > 0 && err == nil {
		var results []client.Published
		if results, err = r.send(ctx, nextBatch(page)); err != nil {
			break
		}
		for i, result := range results {
			switch {
			case result.Err() == nil:
				confirmed = append(confirmed, strconv.FormatInt(page[i].id, 10))
			case result.Status == http.StatusBadRequest || result.Status == http.StatusRequestEntityTooLarge:
				err = cmp.Or(err, r.setAside(ctx, page[i].id, result.Error))
			default:
				err = cmp.Or(err, result.Err())
			}
		}
		page = page[len(results):]
	}
	return confirmed, err
}

// nextBatch ends before a key comes again. weir takes or refuses each message by itself, so the second could pass the first.
func nextBatch(page []row) (batch []client.Publication) {
	keys := map[string]bool{}
	for _, next := range page {
		if keys[next.message.Key] {
			break
		}
		keys[next.message.Key] = next.message.Key != ""
		batch = append(batch, next.message)
	}
	return batch
}

func (r Relay) send(ctx context.Context, batch []client.Publication) ([]client.Published, error) {
	ctx, cancel := context.WithTimeout(ctx, publishWithin)
	defer cancel()
	reply, err := r.Client.PublishBatch(ctx, batch...)
	if err == nil && len(reply.Results) != len(batch) {
		err = fmt.Errorf("%d messages got %d results", len(batch), len(reply.Results))
	}
	return reply.Results, err
}

func (r Relay) setAside(ctx context.Context, id int64, refusal string) error {
	r.log().Error("weir has refused a message of the outbox for good", "row", id, "error", refusal)
	_, err := r.DB.ExecContext(ctx, `UPDATE weir_outbox SET refusal = $1 WHERE id = $2`, refusal, id)
	return err
}

// delete names each row, since one between them may have been committed meanwhile.
func (r Relay) delete(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	_, err := r.DB.ExecContext(ctx, `DELETE FROM weir_outbox WHERE id IN (`+strings.Join(ids, ",")+`)`)
	return err
}
