package wire

import (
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
	return net.Listen(address.Network, address.Addr)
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
