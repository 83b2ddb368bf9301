package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

const jobPeer = "river"

// riverOnPostgres runs PostgreSQL, since River itself is a library.
var riverOnPostgres = server{
	name:      jobPeer,
	byRowOnly: true,
	program:   fromPostgres("postgres"),
	version:   riverVersion,
	config:    "postgresql.conf",
	args:      postgresArgs,
	install:   installPostgres,
	ready:     postgresReady,
	dial:      dialRiver,
}

// riverLog keeps River off standard output, where the tables go.
var riverLog = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))

func riverVersion(ctx context.Context, s server) (string, error) {
	version, err := banner("--version")(ctx, s)
	version = "on PostgreSQL " + version
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == "github.com/riverqueue/river" {
				version = module.Version[1:] + " " + version
			}
		}
	}
	return version, err
}

// riverBroker is a broker over River's default queue.
type riverBroker struct {
	life     context.Context // The one that it was dialled with.
	pool     *pgxpool.Pool
	inserter *river.Client[pgx.Tx]
	enqueued atomic.Int64
}

// riverJob is JSON already, which spares River the encoding of a struct.
type riverJob struct{ json.RawMessage }

func (riverJob) Kind() string { return "bench" }

func dialRiver(ctx context.Context, at site) (broker, error) {
	pool, err := pgxpool.New(ctx, fmt.Sprintf("%s pool_min_conns=%d pool_max_conns=%[2]d", postgresDSN(at), at.PoolSize))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, pool.Close)
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: riverLog})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	// A client's FetchCooldown also spaces its NOTIFYs, which make commits take turns. So this one keeps the default.
	inserter, err := river.NewClient(riverpgxv5.New(pool), &river.Config{Logger: riverLog})
	return &riverBroker{life: ctx, pool: pool, inserter: inserter}, err
}

func (r *riverBroker) publisher(from *source) (func(seq int) error, error) {
	return func(seq int) error {
		r.enqueued.Add(1)
		_, err := r.inserter.Insert(r.life, riverJob{from.body(seq)}, nil)
		return err
	}, nil
}

// consume returns once River has stopped, since it records that jobs are done only later, in batches.
func (r *riverBroker) consume(ctx context.Context, _, window int, into *tally) error {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[riverJob]) error {
		var body bytes.Buffer
		err := json.Compact(&body, job.Args.RawMessage) // PostgreSQL adds spaces.
		into.add(body.Bytes())
		return err
	}))
	client, err := river.NewClient(riverpgxv5.New(r.pool), &river.Config{
		Logger:        riverLog,
		Workers:       workers,
		Queues:        map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: window}},
		FetchCooldown: river.FetchCooldownMin,
	})
	if err != nil {
		return err
	}
	if err := client.Start(r.life); err != nil {
		return err
	}
	<-ctx.Done()
	return client.Stop(r.life)
}

// backlog goes by what was sent, so that a job with no record counts too.
func (r *riverBroker) backlog(int) (int, error) {
	var completed int
	err := r.pool.QueryRow(r.life, `SELECT count(*) FROM river_job WHERE state = 'completed'`).Scan(&completed)
	return int(r.enqueued.Load()) - completed, err
}
