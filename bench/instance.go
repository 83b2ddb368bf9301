package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"
)

const startTimeout = 2 * time.Minute // Long enough to time a slow restart.

// An instance is a running server with a folder and ports of its own.
type instance struct {
	site

	server server
	cores  cores
	beside *instance // Its companion, if it has one.

	pid    int
	cancel context.CancelFunc
	exited chan struct{}
	output bytes.Buffer // Safe to read once exited is closed.
}

// start gives the site its folder and ports, runs the server, and waits until it answers.
func (s server) start(ctx context.Context, on cores, at site) (*instance, error) {
	in := &instance{site: at, server: s, cores: on}
	err := in.prepare(ctx)
	if err == nil {
		err = in.run(ctx)
	}
	if err != nil {
		in.stop()
		return nil, err
	}
	return in, nil
}

func (in *instance) prepare(ctx context.Context) (err error) {
	if companion := in.server.companion; companion != nil {
		if in.beside, err = companion.start(ctx, in.cores, site{}); err != nil {
			return err
		}
		in.companion = in.beside.Listen
	}
	addrs, err := freeAddrs(ctx, 2)
	if err != nil {
		return err
	}
	in.Listen, in.API = addrs[0], addrs[1]
	// nginx's cache and Varnish's log are files, and a disk would slow them.
	if in.Dir, err = os.MkdirTemp(cmp.Or(in.disk, "/dev/shm"), "weir-bench-"); err != nil {
		return err
	}
	if err := in.writeFiles(in.server.config); err != nil || in.server.install == nil {
		return err
	}
	return in.server.install(ctx, in)
}

// run starts the server in its folder, for the first time or after it has ended, and waits until it answers.
func (in *instance) run(ctx context.Context) error {
	if err := in.launch(ctx); err != nil {
		return err
	}
	if err := in.awaitReady(ctx); err != nil {
		in.halt()
		return fmt.Errorf("%s did not start: %w\n%s", in.server, err, &in.output)
	}
	return nil
}

func (in *instance) launch(ctx context.Context) error {
	ctx, in.cancel = context.WithCancel(ctx)
	cmd, err := in.server.program.pinned(ctx, in.cores, in.server.args(in.site)...)
	if err != nil {
		return err
	}
	if in.server.env != nil {
		cmd.Env = append(os.Environ(), in.server.env(in.site)...)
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

func (in *instance) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := in.server.probe(ctx, in.site)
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
	if s.ready != nil {
		return s.ready(ctx, at)
	}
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

// signal sends the server a signal that ends it, and waits for as long as that takes.
func (in *instance) signal(ctx context.Context, signal syscall.Signal) error {
	if err := syscall.Kill(in.pid, signal); err != nil {
		return err
	}
	select {
	case <-in.exited:
	case <-ctx.Done():
	}
	in.halt()
	return context.Cause(ctx)
}

// halt ends the server's process, if it has had one, and leaves its folder.
func (in *instance) halt() {
	if in.exited == nil {
		return
	}
	client.CloseIdleConnections() // A graceful shutdown may wait for them.
	in.cancel()
	<-in.exited
}

func (in *instance) stop() {
	in.halt()
	_ = os.RemoveAll(in.Dir)
	if in.beside != nil {
		in.beside.stop()
	}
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
