package wire

import (
	"context"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/weirproxy/weir/internal/config"
)

// A Listener is an open address.
type Listener struct {
	net.Listener
	// TLS says whether the connections that are accepted from now on begin with a handshake.
	TLS atomic.Bool
}

// Listen opens an address. It takes over a Unix socket that a dead process left behind.
func Listen(address config.Address) (*Listener, error) {
	if address.Network == "unix" && isAbandoned(address.Addr) {
		if err := os.Remove(address.Addr); err != nil {
			return nil, err
		}
	}
	// Both defaults cost each new connection system calls. Those that need keep-alives ask for them.
	settings := net.ListenConfig{KeepAlive: -1}
	settings.SetMultipathTCP(false)
	listener, err := settings.Listen(context.Background(), address.Network, address.Addr)
	if err != nil {
		return nil, err
	}
	return &Listener{Listener: listener}, nil
}

func isAbandoned(path string) bool {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != os.ModeSocket {
		return false
	}
	conn, err := net.Dial("unix", path)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}
