package outbox_test

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/client/inbox"
	"github.com/weirproxy/weir/client/outbox"
	"github.com/weirproxy/weir/weirtest"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// An order and its message are committed together, and so are the message's id and its effect.
func Example() {
	weir, err := weirtest.New(`groups: {shipping: {topics: [order.placed], qos: 2}}`)
	check(err)
	defer weir.Close()
	db, err := sql.Open("sqlite3", ":memory:")
	check(err)
	defer db.Close()
	db.SetMaxOpenConns(1) // each would have its own memory
	_, err = db.Exec(`CREATE TABLE orders (id INT); CREATE TABLE parcels (id INT);` + outbox.SQLiteSchema + ";" + inbox.Schema)
	check(err)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	tx, err := db.BeginTx(ctx, nil)
	check(err)
	_, err = tx.ExecContext(ctx, `INSERT INTO orders VALUES (42)`)
	check(err)
	check(outbox.Publish(ctx, tx, "order.placed", 42))
	check(tx.Commit())

	check(outbox.Relay{DB: db, Client: weir.Client}.Flush(ctx)) // a service calls Run, in a goroutine

	check(client.Subscribe(ctx, weir.Client, "shipping", inbox.Handler(db, "shipping",
		func(ctx context.Context, tx *sql.Tx, m client.Delivery[int]) error {
			defer stop()
			fmt.Println("shipping order", m.Body)
			_, err := tx.ExecContext(ctx, `INSERT INTO parcels VALUES ($1)`, m.Body)
			return err
		})))
	// Output: shipping order 42
}
