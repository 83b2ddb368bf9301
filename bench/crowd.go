package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

const (
	perHabit = 500
	hugePath = "/huge" // More than a socket's buffers hold.
	upload   = "POST /upload HTTP/1.1\r\nHost: %s\r\nContent-Length: 4096\r\n\r\nx"
)

// A habit is one way of being slow. No habit reads anything.
type habit struct {
	name     string
	opening  string // Takes the host.
	trickles bool   // It goes on with a byte each second.
}

var habits = []habit{
	{"trickle a header", "GET /small?id=1 HTTP/1.1\r\nHost: %s\r\nX-Slow: x", true},
	{"trickle a body", upload, true},
	{"stop in a body", upload, false},
	{"never read", "GET " + hugePath + " HTTP/1.1\r\nHost: %s\r\n\r\n", false},
}

// A crowd is slow clients. The habit of conns[i] is habits[i%len(habits)].
type crowd struct {
	conns     []net.Conn
	cancel    context.CancelFunc
	trickling sync.WaitGroup
}

func gather(ctx context.Context, addr string) (*crowd, error) {
	c := new(crowd)
	ctx, c.cancel = context.WithCancel(ctx)
	dialer := net.Dialer{Control: likeEthernet}
	for i := range perHabit * len(habits) {
		conn, err := dialer.DialContext(ctx, "tcp", addr)
		if err == nil {
			c.conns = append(c.conns, conn)
			_, err = fmt.Fprintf(conn, habits[i%len(habits)].opening, addr)
		}
		if err != nil {
			c.leave()
			return nil, err
		}
	}
	c.trickling.Go(func() { c.trickle(ctx) })
	return c, nil
}

// trickle spreads the bytes over each second, since a burst of them would hold up wrk on the same core.
func (c *crowd) trickle(ctx context.Context) {
	start := time.Now()
	for n := 0; ctx.Err() == nil; n++ {
		if i := n % len(c.conns); habits[i%len(habits)].trickles {
			time.Sleep(time.Until(start.Add(time.Duration(n) * time.Second / time.Duration(len(c.conns)))))
			_, _ = io.WriteString(c.conns[i], "x") // Fails once the server has closed.
		}
	}
}

func (c *crowd) leave() {
	c.cancel()
	c.trickling.Wait()
	for _, conn := range c.conns {
		_ = conn.Close()
	}
}

// held counts, by habit, the clients for which the server has a descriptor. It asks the
// kernel, since a client that never reads cannot see a close that waits behind unsent data.
func (c *crowd) held() ([]int, error) {
	sockets, err := os.ReadFile(socketTable)
	if err != nil {
		return nil, err
	}
	open := openSockets(string(sockets))
	held := make([]int, len(habits))
	for i, conn := range c.conns {
		if open[ports{conn.RemoteAddr().(*net.TCPAddr).Port, conn.LocalAddr().(*net.TCPAddr).Port}] {
			held[i%len(habits)]++
		}
	}
	return held, nil
}

func (c *crowd) verifyHeld() error {
	held, err := c.held()
	for i, n := range held {
		if n != perHabit {
			return fmt.Errorf("only %d of %d clients that %s stayed for the whole load", n, perHabit, habits[i].name)
		}
	}
	return err
}
