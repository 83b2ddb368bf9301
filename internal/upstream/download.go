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
	pace     pace // between reads, the client is what it waits for
}

func (d *download) Read(p []byte) (int, error) {
	d.pace.resume()
	n, err := d.BodyReader.Read(p)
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
