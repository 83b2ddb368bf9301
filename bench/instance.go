package main

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"
)

const startTimeout = 30 * time.Second

// An instance is a running server with a folder and ports of its own.
type instance struct {
	site

	pid    int
	cancel context.CancelFunc
	exited chan struct{}
	output bytes.Buffer // Safe to read once exited is closed.
}

// start runs the server on one core, gives the site its folder and ports, and waits until it answers.
func (s server) start(ctx context.Context, core int, at site) (*instance, error) {
	addrs, err := freeAddrs(ctx, 2)
	if err != nil {
		return nil, err
	}
	// nginx's cache and Varnish's log are files, and a disk would slow them.
	dir, err := os.MkdirTemp("/dev/shm", "weir-bench-")
	if err != nil {
		return nil, err
	}
	at.Dir, at.Listen, at.API = dir, addrs[0], addrs[1]
	in := &instance{site: at}
	if err := in.launch(ctx, s, core); err != nil {
		_ = os.RemoveAll(dir)
		return nil, err
	}
	if err := in.awaitReady(ctx, s); err != nil {
		in.stop()
		return nil, fmt.Errorf("%s did not start: %w\n%s", s, err, &in.output)
	}
	return in, nil
}

func (in *instance) launch(ctx context.Context, s server, core int) error {
	if err := in.writeFiles(s.config); err != nil {
		return err
	}
	ctx, in.cancel = context.WithCancel(ctx)
	cmd, err := s.program.pinned(ctx, core, s.args(in.site)...)
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = &in.output, &in.output
	if err := cmd.Start(); err != nil {
		return err
	}
	in.pid, in.exited = cmd.Process.Pid, make(chan struct{})
	go func() {
		defer close(in.exited)
		_ = cmd.Wait()
		_ = syscall.Kill(-in.pid, syscall.SIGKILL) // Workers outlive a master that crashed.
	}()
	return nil
}

func (in *instance) awaitReady(ctx context.Context, s server) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := s.probe(ctx, in.site)
		if err == nil {
			return nil
		}
		select {
		case <-in.exited:
			return fmt.Errorf("exited before it answered: %w", err)
		case <-ctx.Done():
			return err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (s server) probe(ctx context.Context, at site) error {
	if s.readyURL != nil {
		_, err := fetch(ctx, client, s.readyURL(at), nil)
		return err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", at.Listen)
	if err != nil {
		return err
	}
	return conn.Close()
}

func (in *instance) stop() {
	client.CloseIdleConnections() // A graceful shutdown may wait for them.
	in.cancel()
	<-in.exited
	_ = os.RemoveAll(in.Dir)
}

// freeAddrs holds each port until it has them all, so that they differ.
func freeAddrs(ctx context.Context, n int) ([]string, error) {
	addrs := make([]string, n)
	for i := range addrs {
		l, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer l.Close()
		addrs[i] = l.Addr().String()
	}
	return addrs, nil
}
