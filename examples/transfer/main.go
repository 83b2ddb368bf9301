// Transfer moves money between two banks, each with its own database. Either may be killed at any moment.
//
//	transfer send north.db COUNT
//	transfer receive south.db
package main

import (
	"context"
	"database/sql"
	"errors"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"strconv"
	"sync"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/client/outbox"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	sends := len(args) == 3 && args[0] == "send"
	receives := len(args) == 2 && args[0] == "receive"
	if !sends && !receives {
		return errors.New("usage: transfer send FILE COUNT | transfer receive FILE")
	}
	db, err := openBank(args[1])
	if err != nil {
		return err
	}
	defer db.Close()
	c := client.New(os.Getenv("WEIR_API"), os.Getenv("WEIR_TOKEN"))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if receives {
		return receive(ctx, db, c)
	}
	count, err := strconv.Atoi(args[2])
	if err != nil {
		return err
	}
	var relay sync.WaitGroup
	defer relay.Wait() // until the interrupt
	relay.Go(func() { outbox.Relay{DB: db, Client: c}.Run(ctx) })
	if err = send(ctx, db, count); err != nil {
		stop()
	}
	return err
}

// send goes on from where an earlier run has ended.
func send(ctx context.Context, db *sql.DB, count int) error {
	var last int
	err := db.QueryRowContext(ctx, `SELECT coalesce(max(id), 0) FROM sent`).Scan(&last)
	for id := last + 1; id <= count && err == nil; id++ {
		err = debit(ctx, db, ordered(id))
	}
	return err
}

// ordered stands for what a customer has asked for.
func ordered(id int) transfer {
	r := rand.New(rand.NewPCG(uint64(id), 0))
	return transfer{ID: id, From: r.IntN(100), To: r.IntN(100), Cents: 1 + r.Int64N(100_000)}
}
