package httpcache

import (
	"io"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/exchange"
)

type lateBody struct{ *io.PipeReader }

func (lateBody) Trailer() exchange.Header { return nil }
func (lateBody) Watch(exchange.Client)    {}

func TestABodyThatIsStillArrivingIsNoFailure(t *testing.T) {
	withRig(t, "{ttl: 30s}", func(t *testing.T, r *rig) {
		body, origin := io.Pipe()
		defer origin.Close()
		r.body = func() exchange.Body { return exchange.Body{Length: 10, Stream: lateBody{body}} }
		resp, err := r.serve("/")
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Discard()
		if e := r.Explain(&exchange.Request{Method: "GET", Target: "/"}, resp.Cache); e.Reason != "" || !strings.Contains(e.Why, "still arriving") {
			t.Errorf("%+v", e)
		}
	})
}
