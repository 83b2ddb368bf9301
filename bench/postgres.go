package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/jackc/pgx/v5"
)

const postgresRole = "bench"

func fromPostgres(name string) program {
	p := debian(name, "postgresql")
	p.folders, p.refusesRoot = "/usr/lib/postgresql/*/bin", true
	return p
}

func postgresArgs(s site) []string {
	return []string{"-D", s.dataDir(), "-c", "config_file=" + s.configPath()}
}

// installPostgres makes a cluster that trusts all comers, since its only socket is in a private folder.
func installPostgres(ctx context.Context, in *instance) error {
	initdb := fromPostgres("initdb")
	if user := initdb.user(); user != nil {
		uid, gid := int(user.Uid), int(user.Gid)
		if err := errors.Join(os.Chown(in.Dir, uid, gid), os.Chown(in.configPath(), uid, gid)); err != nil {
			return err
		}
	}
	_, err := initdb.output(ctx, in.cores, "-D", in.dataDir(), "-U", postgresRole, "-A", "trust", "-E", "UTF8", "--no-locale")
	return err
}

// postgresDSN names the port, so that PGPORT cannot change the name of the socket.
func postgresDSN(s site) string {
	return fmt.Sprintf("host='%s' port=5432 user=%s dbname=postgres sslmode=disable", s.Dir, postgresRole)
}

// postgresReady also insists that a commit is on disk before it is answered.
func postgresReady(ctx context.Context, s site) error {
	conn, err := pgx.Connect(ctx, postgresDSN(s))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var durable bool
	err = conn.QueryRow(ctx, `SELECT current_setting('fsync') = 'on' AND current_setting('synchronous_commit') = 'on'`).Scan(&durable)
	if err == nil && !durable {
		return errors.New("fsync and synchronous_commit are not both on")
	}
	return err
}
