package python_test

import (
	"database/sql"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	_ "github.com/mattn/go-sqlite3"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/storetest"
	"github.com/weirproxy/weir/weirtest"
)

//go:embed weir.yaml
var configuration string

func TestTheWorkerCountsEachOrderOnce(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil && os.Getenv("CI") == "" {
		t.Skip("python3 is not installed")
	}
	file := filepath.Join(t.TempDir(), "points.db")
	// The second weir knows nothing of the first order, so only the worker's inbox can tell that it comes again.
	t.Run("before", func(t *testing.T) { deliver(t, file, map[string]any{"first": 1250, "malformed": "many"}, 1) })
	t.Run("after", func(t *testing.T) { deliver(t, file, map[string]any{"first": 1250, "second": 300}, 0) })

	db, err := sql.Open("sqlite3", file)
	must(t, err)
	defer db.Close()
	var total int
	must(t, db.QueryRow(`SELECT total FROM points WHERE customer = 'ada'`).Scan(&total))
	if total != 15 {
		t.Errorf("ada has %d points", total)
	}
}

// deliver runs a weir and the worker until some orders, which are cents by idempotency key, are done or dead.
func deliver(t *testing.T, file string, orders map[string]any, dead int) {
	weir, ctx := weirtest.Start(t, configuration), t.Context()
	worker := exec.CommandContext(ctx, "python3", "worker.py", file)
	worker.Env, worker.Stderr = append(os.Environ(), "WEIR_API="+weir.API, "WEIR_TOKEN="+weir.Token), t.Output()
	must(t, worker.Start())
	t.Cleanup(func() { _ = worker.Wait() }) // the end of ctx kills it
	for key, cents := range orders {
		_, err := weir.Client.Publish(ctx, "order.paid", map[string]any{"customer": "ada", "cents": cents}, client.WithIdempotencyKey(key))
		must(t, err)
	}
	storetest.Eventually(t, func() error {
		if g, err := weir.Client.Group(ctx, "points"); err != nil || g.Backlog != 0 || g.Dead != dead {
			return fmt.Errorf("the group is %+v, %w", g.GroupState, err)
		}
		return nil
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
