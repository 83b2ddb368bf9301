package stream

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	dialTimeout = time.Second
	// dialWait is how long a reconnection waits for a server before it tries the next.
	dialWait = 50 * time.Millisecond
)

// A dialer connects in the background. The client library dials under the lock that all its calls need, so a server
// that is silent would keep each of them from ending in time.
type dialer struct {
	hasty atomic.Bool // since the first connection, for which nothing waits
	dials sync.Map    // those under way or not yet asked for again, by address
}

type dialed struct {
	conn net.Conn
	err  error
}

func (d *dialer) Dial(network, address string) (net.Conn, error) {
	if !d.hasty.Load() {
		return net.DialTimeout(network, address, dialTimeout)
	}
	stored, begun := d.dials.LoadOrStore(address, make(chan dialed))
	result := stored.(chan dialed)
	if !begun {
		go func() {
			defer d.dials.Delete(address)
			conn, err := net.DialTimeout(network, address, dialTimeout)
			select {
			case result <- dialed{conn, err}:
			case <-time.After(dialTimeout):
				if err == nil {
					conn.Close()
				}
			}
		}()
	}
	select {
	case r := <-result:
		return r.conn, r.err
	case <-time.After(dialWait):
		return nil, errOutOfReach
	}
}
