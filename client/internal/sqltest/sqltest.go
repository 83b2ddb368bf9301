// Package sqltest gives tests real databases. A missing PostgreSQL skips the test, or fails it if CI is set.
package sqltest

import (
	"database/sql"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver pgx
	_ "github.com/mattn/go-sqlite3"    // the driver sqlite3

	"github.com/weirproxy/weir/internal/storetest"
)

// SQLite returns an empty database in a file.
func SQLite(t *testing.T) *sql.DB {
	t.Helper()
	return open(t, "sqlite3", filepath.Join(t.TempDir(), "db")+"?_journal_mode=WAL&_busy_timeout=30000")
}

// Postgres starts a server on a Unix socket until the test ends, and returns its empty database.
func Postgres(t *testing.T) *sql.DB {
	t.Helper()
	bin := postgresFolder(t)
	dir, err := os.MkdirTemp("", "pg") // t.TempDir is too long for a socket's path, and closed to other users
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	attributes := diesWithParent()
	attributes.Credential = handOver(t, dir)
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, program), append(args, "-D", filepath.Join(dir, "data"))...)
		cmd.Dir, cmd.SysProcAttr = dir, attributes
		return cmd
	}
	if said, err := command("initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-A", "trust", "-U", "weir").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, said)
	}
	server := command("postgres", "-F", "-h", "", "-k", dir, "-p", "5432")
	server.Stderr = t.Output()
	must(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGQUIT) // it may have ended by itself
		_ = server.Wait()
	})
	return open(t, "pgx", "user=weir dbname=postgres port=5432 host="+dir)
}

func postgresFolder(t *testing.T) string {
	t.Helper()
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); debian != nil {
		return filepath.Dir(debian[len(debian)-1])
	}
	path, err := exec.LookPath("initdb")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("PostgreSQL is not installed")
	}
	must(t, err)
	return filepath.Dir(path)
}

// handOver gives a folder to the user that the server is to run as, since it refuses to be root.
func handOver(t *testing.T, dir string) *syscall.Credential {
	t.Helper()
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	must(t, err)
	uid, _ := strconv.Atoi(nobody.Uid) // numbers, on Unix
	gid, _ := strconv.Atoi(nobody.Gid)
	must(t, os.Chown(dir, uid, gid))
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

func open(t *testing.T, driver, name string) *sql.DB {
	t.Helper()
	db, err := sql.Open(driver, name)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	storetest.Eventually(t, db.Ping)
	return db
}

// Exec runs statements.
func Exec(t *testing.T, db *sql.DB, statements string) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), statements)
	must(t, err)
}

// Int returns the one number that a query gives.
func Int(t *testing.T, db *sql.DB, query string) (n int) {
	t.Helper()
	must(t, db.QueryRowContext(t.Context(), query).Scan(&n))
	return n
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
