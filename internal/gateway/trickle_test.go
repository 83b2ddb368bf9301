package gateway

import (
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

// A drip gives some bytes after each pause.
type drip struct {
	exchange.Stream
	pause time.Duration
	bytes int
}

func (d drip) Read(p []byte) (int, error) {
	time.Sleep(d.pause)
	return d.Stream.Read(p[:min(len(p), d.bytes)])
}

func TestOnlyABodyThatKeepsTricklingIsCut(t *testing.T) {
	for _, c := range []struct {
		drip
		size int
		rate config.Size
		want error
	}{
		{drip{pause: time.Second, bytes: 1}, 100, 100, errTrickle},
		{drip{pause: time.Second, bytes: 1}, 50, 100, nil},
		{drip{pause: 50 * time.Second, bytes: 5000}, 50_000, 100, nil},
		{drip{pause: time.Second, bytes: 1}, 100, 0, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			whole := exchange.Whole(make([]byte, c.size))
			c.Stream = whole.AsStream()
			req := &exchange.Request{Body: exchange.Body{Stream: c.drip}}
			hurry(req, &config.Clients{BodyTimeout: 2 * time.Second, MinBodyRate: c.rate})
			if _, err := io.Copy(io.Discard, req.Body.Stream); !errors.Is(err, c.want) {
				t.Errorf("%d of %d bytes each %v: got %v", c.bytes, c.size, c.pause, err)
			}
		})
	}
}
