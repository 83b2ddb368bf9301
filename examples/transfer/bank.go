package main

import (
	"context"
	"database/sql"

	_ "github.com/mattn/go-sqlite3"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/client/inbox"
	"github.com/weirproxy/weir/client/outbox"
)

type transfer struct {
	ID    int   `json:"id"`
	From  int   `json:"from"`
	To    int   `json:"to"`
	Cents int64 `json:"cents"`
}

func openBank(file string) (*sql.DB, error) {
	db, err := sql.Open("sqlite3", file+"?_journal_mode=WAL&_busy_timeout=30000")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // SQLite has one writer, and it is quicker to wait for that here
	_, err = db.Exec(`CREATE TABLE IF NOT EXISTS accounts (id INT PRIMARY KEY, cents BIGINT NOT NULL);
		CREATE TABLE IF NOT EXISTS sent (id INTEGER PRIMARY KEY);` + outbox.SQLiteSchema + ";" + inbox.Schema)
	return db, err
}

// debit takes the money and announces that in one transaction, so that neither happens without the other.
func debit(ctx context.Context, db *sql.DB, t transfer) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit
	if _, err := tx.ExecContext(ctx, `INSERT INTO sent VALUES ($1)`, t.ID); err != nil {
		return err
	}
	if err := add(ctx, tx, t.From, -t.Cents); err != nil {
		return err
	}
	if err := outbox.Publish(ctx, tx, "transfer.sent", t); err != nil {
		return err
	}
	return tx.Commit()
}

// receive credits each transfer once, however often it is delivered.
func receive(ctx context.Context, db *sql.DB, c *client.Client) error {
	return client.Subscribe(ctx, c, "south", inbox.Handler(db, "south", func(ctx context.Context, tx *sql.Tx, m client.Delivery[transfer]) error {
		return add(ctx, tx, m.Body.To, m.Body.Cents)
	}))
}

func add(ctx context.Context, tx *sql.Tx, account int, cents int64) error {
	_, err := tx.ExecContext(ctx,
		`INSERT INTO accounts VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET cents = accounts.cents + $2`, account, cents)
	return err
}
