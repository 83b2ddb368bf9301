// Package outbox publishes a message if and only if a SQL transaction commits. [Publish] writes it to a table in that
// transaction, and a [Relay] moves it to weir. It works on PostgreSQL and SQLite, with any driver.
package outbox

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/weirproxy/weir/client"
)

// These make the table. Run one once, or copy it into a migration. An id must never be used twice, or a slow relay could
// delete a message that it has not seen.
const (
	PostgresSchema = `CREATE TABLE IF NOT EXISTS weir_outbox (
	id      BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	message TEXT NOT NULL,
	refusal TEXT
)`
	SQLiteSchema = `CREATE TABLE IF NOT EXISTS weir_outbox (
	id      INTEGER PRIMARY KEY AUTOINCREMENT,
	message TEXT NOT NULL,
	refusal TEXT
)`
)

// Publish is [client.Client.Publish] as a part of a transaction. A message without an idempotency key gets a random one,
// which it keeps however often it is relayed. A delay counts from then.
//
// Messages go in the order of these calls, among those that are committed. For the order of two concurrent transactions
// to hold, let both lock the row that they are about before they publish.
func Publish(ctx context.Context, tx *sql.Tx, topic string, body any, options ...client.MessageOption) error {
	p, err := client.NewPublication(topic, body, append(slices.Clip(options), client.WithRetries())...)
	if err != nil {
		return err
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // which would change the body, and could make it too large
	if err = encoder.Encode(p); err == nil {
		_, err = tx.ExecContext(ctx, `INSERT INTO weir_outbox (message) VALUES ($1)`, text.String())
	}
	if err != nil {
		return fmt.Errorf("outbox: %w", err)
	}
	return nil
}
