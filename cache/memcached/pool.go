package memcached

import (
	"bufio"
	"context"
	"errors"
	"net"

	"github.com/jackc/puddle/v2"

	"github.com/weirproxy/weir/cache/internal/endpoint"
)

// maxConns is for each server, which by default takes 1,024 from all its clients together.
const maxConns = 32

// A pool lends each call a connection of its own.
type pool struct {
	*puddle.Pool[*conn]
}

func newPool(life context.Context, addr string) pool {
	conns, _ := puddle.NewPool(&puddle.Config[*conn]{ // it fails only for a size below one
		MaxSize: maxConns,
		Constructor: func(context.Context) (*conn, error) {
			c, err := endpoint.Dial(life, new(net.Dialer), addr)
			return &conn{c, bufio.NewReaderSize(c, 16<<10)}, err
		},
		Destructor: func(c *conn) { c.Close() },
	})
	return pool{conns}
}

// exchange sends some commands at once, and calls read for the reply to each.
func (p pool) exchange(ctx context.Context, request []byte, commands int, read func(c *conn, command int) error) error {
	if commands == 0 {
		return nil
	}
	lent, err := p.Acquire(ctx)
	if err != nil {
		return err
	}
	c := lent.Value()
	keep := context.AfterFunc(ctx, func() { c.Close() })
	err = c.exchange(request, commands, read)
	if keep() && err == nil {
		lent.Release()
		return nil
	}
	lent.Destroy() // replies may still be on their way
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	if !errors.Is(err, errRefused) {
		p.Reset() // after a restart, each idle connection would fail a call of its own
	}
	return err
}
