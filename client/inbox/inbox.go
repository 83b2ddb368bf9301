// Package inbox makes a message's effect on a SQL database happen once, however often the message is delivered. It
// records the message's id in the transaction that has the effect. It works on PostgreSQL and SQLite, with any driver.
//
// Give the group qos: 2, so that a message keeps its id however late its publisher repeats it.
package inbox

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/weirproxy/weir/client"
)

// Schema makes the table, on either database. Run it once, or copy it into a migration.
const Schema = `CREATE TABLE IF NOT EXISTS weir_inbox (
	consumer TEXT NOT NULL,
	id       TEXT NOT NULL,
	handled  BIGINT NOT NULL, -- Unix milliseconds
	PRIMARY KEY (consumer, id)
);
CREATE INDEX IF NOT EXISTS weir_inbox_handled ON weir_inbox (handled)`

// Handler returns a handler for [client.Subscribe] that runs effect through [Once]. The group's name makes a good consumer.
func Handler[T any](db *sql.DB, consumer string, effect func(context.Context, *sql.Tx, client.Delivery[T]) error) client.Handler[T] {
	return func(ctx context.Context, m client.Delivery[T]) error {
		return Once(ctx, db, consumer, m.ID, func(tx *sql.Tx) error { return effect(ctx, tx, m) })
	}
}

// Once runs effect in a transaction and commits, unless that has been done for this consumer and the id of this message
// or job. An error or a panic rolls it back, and the id may then come again.
func Once(ctx context.Context, db *sql.DB, consumer, id string, effect func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return fmt.Errorf("inbox: %w", err)
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit
	// The id goes in first, so that a concurrent duplicate waits here to see whether this transaction commits.
	added, err := count(tx.ExecContext(ctx,
		`INSERT INTO weir_inbox (consumer, id, handled) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, consumer, id, time.Now().UnixMilli()))
	if err != nil || added == 0 {
		return err
	}
	if err := effect(tx); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("inbox: %w", err)
	}
	return nil
}

// Prune forgets the ids that were handled before a time, and returns how many. Such a message would take effect again,
// so keep them for longer than any outage, backlog or dead letter may last.
func Prune(ctx context.Context, db *sql.DB, before time.Time) (int64, error) {
	return count(db.ExecContext(ctx, `DELETE FROM weir_inbox WHERE handled < $1`, before.UnixMilli()))
}

func count(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, fmt.Errorf("inbox: %w", err)
	}
	return result.RowsAffected()
}
