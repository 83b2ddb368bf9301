package outbox_test

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/client/internal/sqltest"
	"github.com/weirproxy/weir/client/outbox"
	"github.com/weirproxy/weir/internal/storetest"
	"github.com/weirproxy/weir/weirtest"
)

func TestPostgres(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres(t)
	suite(t, db, outbox.PostgresSchema)
	t.Run("a transaction that commits late is not passed over", func(t *testing.T) { testLateCommit(newRig(t, db, outbox.PostgresSchema)) })
}

func TestSQLite(t *testing.T) {
	t.Parallel()
	suite(t, sqltest.SQLite(t), outbox.SQLiteSchema)
}

func suite(t *testing.T, db *sql.DB, schema string) {
	for name, test := range map[string]func(rig){
		"only what commits is published":        testCommit,
		"a row that is relayed twice is one":    testRepeat,
		"several relays keep the order":         testRelays,
		"a bad message is set aside":            testRefusal,
		"a message that waits is not overtaken": testFullGroup,
	} {
		t.Run(name, func(t *testing.T) { test(newRig(t, db, schema)) })
	}
}

type rig struct {
	*testing.T
	outbox.Relay
	weir *weirtest.Server
}

func newRig(t *testing.T, db *sql.DB, schema string) rig {
	sqltest.Exec(t, db, `DROP TABLE IF EXISTS weir_outbox; `+schema)
	weir := weirtest.Start(t, `groups: {g: {topics: [t]}, small: {topics: [s], max_backlog: 1}}`)
	return rig{t, outbox.Relay{DB: db, Client: weir.Client, Poll: time.Millisecond, Logger: slog.New(slog.DiscardHandler)}, weir}
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// begin returns a transaction that has published a number.
func (r rig) begin(topic string, n int, options ...client.MessageOption) *sql.Tx {
	r.Helper()
	tx, err := r.DB.BeginTx(r.Context(), nil)
	r.must(err)
	r.must(outbox.Publish(r.Context(), tx, topic, n, options...))
	return tx
}

func (r rig) rows() int { return sqltest.Int(r.T, r.DB, `SELECT count(*) FROM weir_outbox`) }

// expect takes all that a group has.
func (r rig) expect(group string, numbers ...int) {
	r.Helper()
	g, err := r.Client.Group(r.Context(), group)
	r.must(err)
	var got []int
	for range g.Backlog {
		m, err := client.Pop[int](r.Context(), r.Client, group)
		r.must(err)
		r.must(m.Ack(r.Context()))
		got = append(got, m.Body)
	}
	if !slices.Equal(got, numbers) {
		r.Fatalf("%s has %v, not %v", group, got, numbers)
	}
}

func testCommit(r rig) {
	r.must(r.begin("t", 1).Rollback())
	r.must(r.begin("t", 2).Commit())
	r.weir.Stop()
	if err := r.Flush(r.Context()); err == nil || r.rows() != 1 {
		r.Errorf("without weir: %v, with %d rows left", err, r.rows())
	}
	r.must(r.weir.Restart())
	r.must(r.Flush(r.Context()))
	r.expect("g", 2)
	if r.rows() != 0 {
		r.Error("a row is left")
	}
}

// A relay that dies between the publish and the delete leaves the row.
func testRepeat(r rig) {
	r.must(r.begin("t", 1).Commit())
	var id, next int
	var message string
	r.must(r.DB.QueryRow(`SELECT id, message FROM weir_outbox`).Scan(&id, &message))
	r.must(r.Flush(r.Context()))
	r.must(r.DB.QueryRow(`INSERT INTO weir_outbox (message) VALUES ($1) RETURNING id`, message).Scan(&next))
	r.must(r.Flush(r.Context()))
	r.expect("g", 1)
	if next <= id {
		r.Error("an id is used again")
	}
}

func testRelays(r rig) {
	ctx, stop := context.WithCancel(r.Context())
	var relays sync.WaitGroup
	defer relays.Wait()
	defer stop()
	for range 3 {
		relays.Go(func() { r.Relay.Run(ctx) })
	}
	var numbers []int
	for n := range 200 {
		r.must(r.begin("t", n).Commit())
		numbers = append(numbers, n)
	}
	storetest.Eventually(r.T, func() error {
		if n := r.rows(); n > 0 {
			return fmt.Errorf("%d rows are left", n)
		}
		return nil
	})
	r.expect("g", numbers...)
}

func testRefusal(r rig) {
	r.must(r.begin("not a topic", 1).Commit())
	r.must(r.begin("t", 2).Commit())
	r.must(r.Flush(r.Context()))
	r.expect("g", 2)
	if n := sqltest.Int(r.T, r.DB, `SELECT count(*) FROM weir_outbox WHERE refusal LIKE '%topic%'`); n != 1 || r.rows() != 1 {
		r.Errorf("%d of %d rows have the reason", n, r.rows())
	}
}

func testFullGroup(r rig) {
	r.must(r.begin("s", 1).Commit())
	r.must(r.Flush(r.Context()))
	r.must(r.begin("s", 2, client.WithKey("k")).Commit())
	r.must(r.begin("t", 3, client.WithKey("k")).Commit())
	if err := r.Flush(r.Context()); err == nil {
		r.Error("a full group takes a message")
	}
	r.expect("g")
	r.expect("small", 1)
	storetest.Eventually(r.T, func() error { return r.Flush(r.Context()) })
	r.expect("small", 2)
	r.expect("g", 3)
}

func testLateCommit(r rig) {
	r.must(r.begin("t", 1).Commit())
	late := r.begin("t", 2)
	r.must(r.begin("t", 3).Commit())
	r.must(r.Flush(r.Context()))
	r.must(late.Commit())
	r.must(r.Flush(r.Context()))
	r.expect("g", 1, 3, 2)
}
