package relay

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"testing"
	"testing/iotest"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/natstest"
)

// pair returns a relay from which the process "far" can be called, and that one's.
func pair(t *testing.T, handler Handler) (near, far *Relay) {
	t.Parallel()
	url := natstest.Start(t, func(o *server.Options) { o.JetStream = false }).URL()
	open := func(process string) *Relay {
		conn, err := nats.Connect(url)
		if err != nil {
			t.Fatal(err)
		}
		r, err := Open(conn, "test.", process, handler)
		if err = errors.Join(err, conn.Flush()); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(conn.Close)
		t.Cleanup(r.Close)
		return r
	}
	return open("near"), open("far")
}

func streamed(r io.Reader) exchange.Body {
	return exchange.Body{Stream: stream{r, new(exchange.Body).AsStream()}, Length: exchange.Unknown}
}

type stream struct {
	from io.Reader
	exchange.Stream
}

func (s stream) Read(p []byte) (int, error) { return s.from.Read(p) }

func TestBodiesOfAnyLengthGoBothWays(t *testing.T) {
	near, _ := pair(t, func(_ exchange.Client, call Parcel) (Parcel, bool) {
		if err := call.Body.Gather(nil, math.MaxInt32); err != nil {
			t.Error(err)
		}
		if string(call.Head) == "streamed" {
			call.Body = streamed(bytes.NewReader(call.Body.Bytes))
		}
		return call, true
	})
	for _, size := range []int{0, 1, pieceSize - 1, pieceSize, pieceSize + 1, 2 * pieceSize, 3 << 20} {
		sent := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
		for head, body := range map[string]exchange.Body{"whole": exchange.Whole(sent), "streamed": streamed(bytes.NewReader(sent))} {
			reply, err := near.Call(t.Context(), "far", exchange.Until{Context: t.Context()}, &Parcel{[]byte(head), body})
			if err = errors.Join(err, reply.Body.Gather(nil, math.MaxInt32)); err != nil || string(reply.Head) != head || !bytes.Equal(reply.Body.Bytes, sent) {
				t.Errorf("%d bytes, %s: %d have come back, and %v", size, head, len(reply.Body.Bytes), err)
			}
		}
	}
	near.mu.Lock()
	defer near.mu.Unlock()
	if len(near.lines) > 0 {
		t.Errorf("%d lines are left open", len(near.lines))
	}
}

func TestABodyThatFailsDoesNotSeemWhole(t *testing.T) {
	near, _ := pair(t, func(exchange.Client, Parcel) (Parcel, bool) {
		return Parcel{Body: streamed(io.MultiReader(bytes.NewReader([]byte("some")), iotest.ErrReader(errors.New("torn"))))}, true
	})
	reply, err := near.Call(t.Context(), "far", exchange.Until{Context: t.Context()}, &Parcel{})
	if err != nil {
		t.Fatal(err)
	}
	if err := reply.Body.Gather(nil, 100); err == nil || err.Error() != "torn" {
		t.Error(err)
	}
}

func TestACallThatHasHadNoEffectSaysSo(t *testing.T) {
	near, _ := pair(t, func(exchange.Client, Parcel) (Parcel, bool) { return Parcel{}, false })
	for _, process := range []string{"far", "nobody"} {
		unread := bytes.NewReader([]byte("body"))
		if _, err := near.Call(t.Context(), process, exchange.Until{Context: t.Context()}, &Parcel{Body: streamed(unread)}); !errors.Is(err, ErrNotTaken) || unread.Len() != 4 {
			t.Errorf("%s: %v, with %d bytes unread", process, err, unread.Len())
		}
	}
}

func TestAHandlerLearnsThatItsClientHasLeft(t *testing.T) {
	stays, leave := context.WithCancel(t.Context())
	defer leave()
	near, _ := pair(t, func(caller exchange.Client, _ Parcel) (Parcel, bool) {
		before := caller.Gone()
		leave()
		if before || !caller.Gone() {
			t.Error("it is gone at the wrong time")
		}
		return Parcel{}, true
	})
	if _, err := near.Call(t.Context(), "far", exchange.Until{Context: stays}, &Parcel{}); err != nil {
		t.Error(err)
	}
}

func TestACallToAProcessThatDiesIsCutOff(t *testing.T) {
	began, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	near, far := pair(t, func(exchange.Client, Parcel) (Parcel, bool) {
		close(began)
		<-release
		return Parcel{}, true
	})
	go func() {
		<-began
		far.conn.Close()
	}()
	if _, err := near.Call(t.Context(), "far", exchange.Until{Context: t.Context()}, &Parcel{}); !errors.Is(err, errBroken) {
		t.Error(err)
	}
}
