package main

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"
)

func TestOnlyGoodRepliesCountAndFromWhenTheyWereDue(t *testing.T) {
	const ms = time.Millisecond
	all := outcomes{
		{due: 0, sent: 30 * ms, done: 50 * ms},
		{due: 100 * ms, done: 101 * ms, err: statusError(http.StatusServiceUnavailable)},
		{due: 900 * ms, done: 1100 * ms},
	}
	if got := all.latencies(0); !slices.Equal(got, []float64{50, 200}) {
		t.Errorf("latencies are %v", got)
	}
	if got := all.goodPerSecond(0, time.Second); got != 1 {
		t.Errorf("%v good replies a second", got)
	}
}

func TestAnOfferHidesNoFailure(t *testing.T) {
	srv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/cut" {
			panic(http.ErrAbortHandler)
		}
		_, _ = w.Write([]byte(r.URL.Path))
	}))
	defer srv.Close()
	o := offer{site: site{Listen: srv.Listener.Addr().String()}, want: []byte("/good")}
	send := func(path string) error {
		o.url = srv.URL + path
		_, err := o.send(t.Context())
		return err
	}
	if err := send("/good"); err != nil {
		t.Fatal(err)
	}
	if err := send("/cut"); err == nil || isRefusal(err) {
		t.Errorf("a cut connection gives %v", err)
	}
	if err := send("/other"); !errors.Is(err, errWrongBody) {
		t.Errorf("another body gives %v", err)
	}
}
