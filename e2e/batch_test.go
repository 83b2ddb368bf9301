package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// Whatever batches overlap, each client gets what the backend would have given it, and no id is fetched twice.
func TestBatchesAgreeWithTheirBackendAndFetchEachIDOnce(t *testing.T) {
	t.Parallel()
	reply := func(ids []string) string {
		var items []string
		for i, id := range ids {
			if n, _ := strconv.Atoi(id); n%7 != 0 && !slices.Contains(ids[:i], id) {
				items = append(items, `{"sku":`+id+`}`)
			}
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	var fetched sync.Map
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ids := strings.Split(r.URL.Query().Get("ids"), ",")
		for _, id := range ids {
			if _, again := fetched.LoadOrStore(id, true); again {
				t.Errorf("%s is fetched again", id)
			}
		}
		slices.Sort(ids)
		fmt.Fprint(w, reply(ids))
	}))
	defer backend.Close()
	w := startWeir(t, "upstreams: {app: {servers: [%q]}}\n"+
		"routes: {all: {match: /, upstream: app, batch: {param: ids, id: sku}, cache: {ttl: 1h, negative: 1h}}}", backend.URL)
	var clients sync.WaitGroup
	for seed := range uint64(8) {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(seed, 1))
			for round := range 40 {
				ids := make([]string, 1+random.IntN(60))
				for i := range ids {
					ids[i] = strconv.Itoa(20*round + random.IntN(80))
				}
				w.expect(t, "/?ids="+strings.Join(ids, ","), "Accept-Encoding: gzip", "^"+regexp.QuoteMeta(reply(ids))+"$")
			}
		})
	}
	clients.Wait()
}
