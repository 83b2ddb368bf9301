package httpcache

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestRangesAgreeWithTheStandardLibrary(t *testing.T) {
	const body = "0123456789"
	random, served := rand.New(rand.NewPCG(1, 1)), 0
	positions := []string{"", "", "0", "3", "9", "10", "11", "007", "x", "-1", "1,2"}
	for range 2000 {
		text := "bytes=" + positions[random.IntN(len(positions))] + "-" + positions[random.IntN(len(positions))]
		s, ok := parseRange(text, int64(len(body)))
		if !ok {
			continue
		}
		served++
		req, reply := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		req.Header.Set("Range", text)
		http.ServeContent(reply, req, "", time.Time{}, strings.NewReader(body))
		if reply.Code == http.StatusRequestedRangeNotSatisfiable {
			reply.Body.Reset()
		}
		if got := body[s.start:s.end]; got != reply.Body.String() {
			t.Fatalf("%s: got %q, want %q", text, got, reply.Body)
		}
	}
	if served < 500 {
		t.Errorf("only %d ranges were understood", served)
	}
}
