package demo

import (
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
)

const anyPort = "127.0.0.1:0"

// A server answers on a free port of the loopback interface.
type server struct {
	url     string
	http    http.Server
	serving errgroup.Group
}

func serve(handler http.Handler) (*server, error) {
	listener, err := net.Listen("tcp", anyPort)
	if err != nil {
		return nil, err
	}
	s := &server{url: "http://" + listener.Addr().String(), http: http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}}
	s.serving.Go(func() error { return s.http.Serve(listener) })
	return s, nil
}

func (s *server) close() {
	s.http.Close()
	_ = s.serving.Wait() // it says that the server was closed
}
