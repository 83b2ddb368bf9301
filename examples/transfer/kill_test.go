package main

import (
	"database/sql"
	_ "embed"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/cli"
	"github.com/weirproxy/weir/internal/storetest"
)

//go:embed weir.yaml
var configuration []byte

var seed = flag.Uint64("seed", 1, "decides which process is killed when")

// The test's binary is also weir and both banks.
func TestMain(m *testing.M) {
	if os.Getenv("TRANSFER_CHILD") == "" {
		os.Exit(m.Run())
	}
	go func() { // the pipe closes when the test ends, however it does
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	if os.Args[1] == "run" {
		os.Exit(cli.Main(os.Args))
	}
	main()
}

func TestBalancesAreExactThoughEveryProcessIsKilled(t *testing.T) {
	const transfers, kills = 10_000, 8       // of each process
	dir, err := os.MkdirTemp("", "transfer") // t.TempDir is too long for a socket's path
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	must(t, os.WriteFile(filepath.Join(dir, "weir.yaml"), configuration, 0o600))
	api, token := "unix:"+filepath.Join(dir, "api"), "a-token-for-this-test"
	t.Setenv("WEIR_API", api)
	t.Setenv("WEIR_TOKEN", token)
	north, south := bank(t, dir, "north.db"), bank(t, dir, "south.db")
	weir := start(t, dir, "run", "--listen", "127.0.0.1:0", "--api", api)
	sender, receiver := start(t, dir, "send", "north.db", strconv.Itoa(transfers)), start(t, dir, "receive", "south.db")

	// Each is killed at random points of its own work, and so while it is busy however far the others lag.
	random := rand.New(rand.NewPCG(*seed, 0))
	const sent, received = `SELECT count(*) FROM sent`, `SELECT count(*) FROM weir_inbox`
	victims := []*victim{
		{sender, north, sent, points(random, kills, transfers)},
		{weir, south, received, points(random, kills, transfers)},
		{receiver, south, received, points(random, kills, transfers)},
	}
	for deadline := time.Now().Add(5 * time.Minute); len(victims) > 0; time.Sleep(5 * time.Millisecond) {
		victims = slices.DeleteFunc(victims, (*victim).strike)
		if time.Now().After(deadline) {
			t.Fatalf("%d transfers are sent, and %d received", count(t, north, sent), count(t, south, received))
		}
	}

	c := client.New(api, token)
	storetest.Eventually(t, func() error {
		if n, waiting := count(t, north, sent), count(t, north, `SELECT count(*) FROM weir_outbox`); n < transfers || waiting > 0 {
			return fmt.Errorf("%d transfers are sent, and %d of them not relayed", n, waiting)
		}
		if g, err := c.Group(t.Context(), "south"); err != nil || g.Backlog+g.Dead > 0 {
			return fmt.Errorf("the group is %+v, %w", g.GroupState, err)
		}
		return nil
	})
	debits, credits := map[int]int64{}, map[int]int64{}
	for id := 1; id <= transfers; id++ {
		o := ordered(id)
		debits[o.From] -= o.Cents
		credits[o.To] += o.Cents
	}
	expectBalances(t, north, debits)
	expectBalances(t, south, credits)
}

// A victim is a process that is killed whenever a count in a database passes the next of some points.
type victim struct {
	*process
	db     *sql.DB
	query  string
	points []int
}

// points returns one at random in each of n equal parts of a total.
func points(random *rand.Rand, n, total int) (at []int) {
	for i := range n {
		at = append(at, i*total/n+1+random.IntN(total/n))
	}
	return at
}

func (v *victim) strike() (finished bool) {
	if count(v.t, v.db, v.query) >= v.points[0] {
		v.restart()
		v.points = v.points[1:]
	}
	return len(v.points) == 0
}

type process struct {
	t    *testing.T
	dir  string
	args []string
	cmd  *exec.Cmd
}

func start(t *testing.T, dir string, args ...string) *process {
	p := &process{t: t, dir: dir, args: args}
	t.Cleanup(p.kill)
	p.restart()
	return p
}

func (p *process) restart() {
	p.kill()
	self, err := os.Executable()
	must(p.t, err)
	cmd := exec.Command(self, p.args...)
	cmd.Dir, cmd.Env, cmd.Stderr = p.dir, append(os.Environ(), "TRANSFER_CHILD=1", "GORACE=halt_on_error=1"), p.t.Output()
	_, err = cmd.StdinPipe()
	must(p.t, err)
	must(p.t, cmd.Start())
	p.cmd = cmd
}

func (p *process) kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill() // if it has ended by itself, that is found next
		if err := p.cmd.Wait(); p.cmd.ProcessState.Exited() {
			p.t.Errorf("%v has ended by itself: %v", p.args, err)
		}
		p.cmd = nil
	}
}

func bank(t *testing.T, dir, name string) *sql.DB {
	db, err := openBank(filepath.Join(dir, name))
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func count(t *testing.T, db *sql.DB, query string) (n int) {
	t.Helper()
	must(t, db.QueryRow(query).Scan(&n))
	return n
}

func expectBalances(t *testing.T, db *sql.DB, want map[int]int64) {
	t.Helper()
	rows, err := db.Query(`SELECT id, cents FROM accounts`)
	must(t, err)
	defer rows.Close()
	got := map[int]int64{}
	for rows.Next() {
		var id int
		var cents int64
		must(t, rows.Scan(&id, &cents))
		got[id] = cents
	}
	must(t, rows.Err())
	if !maps.Equal(got, want) {
		t.Errorf("the balances are\n%v, not\n%v", got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
