package wire

import (
	"io"
	"time"
)

// halfOpen is how long one side of a tunnel may go on after the other has ended.
const halfOpen = 30 * time.Second

// tunnel relays both ways until the origin ends, or a while after the client does.
func (t *turn) tunnel(head []byte) {
	origin := t.resp.Tunnel
	defer origin.Close()
	if t.sendWhole(head, nil) != nil {
		return
	}
	t.socket.KeepAlive()
	_ = t.socket.SetReadDeadline(time.Time{}) // a closed socket fails the copy
	cutoff := make(chan *time.Timer)
	go func() {
		grace := halfOpen
		if _, err := t.reader.WriteTo(origin); err != nil || origin.CloseWrite() != nil {
			grace = 0
		}
		cutoff <- time.AfterFunc(grace, func() { origin.Close() })
	}()
	t.resp.Sent, _ = io.Copy(t.link, origin) // however it ends, the tunnel is over
	_ = t.socket.SetReadDeadline(time.Now()) // ends the other direction
	origin.Close()
	(<-cutoff).Stop()
}
