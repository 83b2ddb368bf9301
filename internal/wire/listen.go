package wire

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"

	"github.com/weirproxy/weir/internal/config"
)

// Listen opens an address. It takes over a Unix socket that a dead process left behind.
func Listen(address config.Address) (net.Listener, error) {
	if address.Network == "unix" && isAbandoned(address.Addr) {
		if err := os.Remove(address.Addr); err != nil {
			return nil, err
		}
	}
	// Both defaults cost each new connection system calls. Those that need keep-alives ask for them.
	settings := net.ListenConfig{KeepAlive: -1}
	settings.SetMultipathTCP(false)
	return settings.Listen(context.Background(), address.Network, address.Addr)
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
