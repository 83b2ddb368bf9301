package upstream

import (
	"sync"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/http1"
)

// A download is a response body on its way in. It holds the connection until it is closed.
type download struct {
	http1.BodyReader
	conn     *conn
	reusable bool
	// cutByBuffer says that the first piece may have ended only for want of room, and that any byte after it is body.
	cutByBuffer bool
	pace        pace // between reads, the client is what it waits for
}

func (d *download) Read(p []byte) (int, error) {
	d.pace.resume()
	n, err := d.BodyReader.Read(p)
	if d.cutByBuffer && err == nil && n < len(p) {
		d.cutByBuffer = false
		if pending, _ := d.conn.socket.Probe(); pending { // which costs far less than a second write to the client
			var more int
			more, err = d.BodyReader.Read(p[n:])
			n += more
		}
	}
	d.pace.wait(n)
	if err != nil && !d.Whole() {
		err = bodyError(err)
	}
	return n, err
}

func (d *download) Watch(client exchange.Client) { d.conn.socket.Watch(client, clock.Now()) }

func (d *download) Close() error {
	if c := d.conn; c != nil {
		d.conn = nil
		now := clock.Now()
		c.socket.Watch(nil, now)
		c.finish(d.reusable && d.Whole(), now)
		d.pace.stop()
		d.pace.lease.end()
	}
	return nil
}

// A tunnel is a connection that has left HTTP behind.
type tunnel struct {
	conn   *conn
	closed sync.Once
}

func (t *tunnel) Read(p []byte) (int, error)  { return t.conn.reader.Read(p) }
func (t *tunnel) Write(p []byte) (int, error) { return t.conn.link.Write(p) }
func (t *tunnel) CloseWrite() error           { return t.conn.link.CloseWrite() }

func (t *tunnel) Close() error {
	t.closed.Do(t.conn.close)
	return nil
}
