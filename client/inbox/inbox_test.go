package inbox_test

import (
	"database/sql"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirproxy/weir/client/inbox"
	"github.com/weirproxy/weir/client/internal/sqltest"
)

func TestEachDatabase(t *testing.T) {
	for name, open := range map[string]func(*testing.T) *sql.DB{"postgres": sqltest.Postgres, "sqlite": sqltest.SQLite} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := open(t)
			for name, test := range map[string]func(*testing.T, *sql.DB){
				"concurrent duplicates take effect once":     testDuplicates,
				"a failure leaves nothing behind":            testFailure,
				"each consumer has its own ids":              testConsumers,
				"pruning forgets only what was handled then": testPrune,
			} {
				sqltest.Exec(t, db, inbox.Schema+`; DELETE FROM weir_inbox; DROP TABLE IF EXISTS effects; CREATE TABLE effects (n INT)`)
				t.Run(name, func(t *testing.T) { test(t, db) })
			}
		})
	}
}

func effect(tx *sql.Tx) error {
	_, err := tx.Exec(`INSERT INTO effects VALUES (1)`)
	return err
}

func handle(t *testing.T, db *sql.DB, consumer, id string, effects int) {
	t.Helper()
	err := inbox.Once(t.Context(), db, consumer, id, effect)
	if got := sqltest.Int(t, db, `SELECT count(*) FROM effects`); err != nil || got != effects {
		t.Errorf("after %s for %s there are %d effects, not %d: %v", id, consumer, got, effects, err)
	}
}

var errNoLuck = errors.New("no luck")

// The first three fail, so those that wait for them must not take the id for handled.
func testDuplicates(t *testing.T, db *sql.DB) {
	var begun, duplicates sync.WaitGroup
	var runs atomic.Int32
	begun.Add(16)
	for range 16 {
		duplicates.Go(func() {
			begun.Done()
			err := inbox.Once(t.Context(), db, "c", "id", func(tx *sql.Tx) error {
				begun.Wait()
				if err := effect(tx); err != nil || runs.Add(1) > 3 {
					return err
				}
				return errNoLuck
			})
			if err != nil && !errors.Is(err, errNoLuck) {
				t.Error(err)
			}
		})
	}
	duplicates.Wait()
	if effects := sqltest.Int(t, db, `SELECT count(*) FROM effects`); effects != 1 || runs.Load() != 4 {
		t.Errorf("%d effects in %d runs", effects, runs.Load())
	}
}

func testFailure(t *testing.T, db *sql.DB) {
	if err := inbox.Once(t.Context(), db, "c", "id", func(tx *sql.Tx) error { return errors.Join(effect(tx), errNoLuck) }); !errors.Is(err, errNoLuck) {
		t.Errorf("got %v", err)
	}
	func() {
		defer func() { _ = recover() }()
		_ = inbox.Once(t.Context(), db, "c", "id", func(tx *sql.Tx) error { panic(errors.Join(effect(tx), errNoLuck)) })
	}()
	handle(t, db, "c", "id", 1)
	handle(t, db, "c", "id", 1)
}

func testConsumers(t *testing.T, db *sql.DB) {
	handle(t, db, "mail", "id", 1)
	handle(t, db, "sms", "id", 2)
}

func testPrune(t *testing.T, db *sql.DB) {
	handle(t, db, "c", "old", 1)
	sqltest.Exec(t, db, `UPDATE weir_inbox SET handled = handled - 7200000`)
	handle(t, db, "c", "new", 2)
	if n, err := inbox.Prune(t.Context(), db, time.Now().Add(-time.Hour)); n != 1 || err != nil {
		t.Errorf("pruned %d, %v", n, err)
	}
	handle(t, db, "c", "new", 2)
	handle(t, db, "c", "old", 3)
}
