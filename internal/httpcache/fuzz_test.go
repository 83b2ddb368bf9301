package httpcache

import (
	"bytes"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/compress"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

var saysPersonal = regexp.MustCompile(`(?i)(^|[,; \t])(private|no-store)($|[,; \t=])`)

// However an origin has mangled the field, a reply that it may have meant for one client is not stored.
func FuzzCacheControl(f *testing.F) {
	for _, text := range []string{
		"max-age=60", "public, s-maxage=\"5\", stale-if-error=99999999999999999999", "private; max-age=60",
		"max-age=60; private", "s-maxage=60 no-store", "public\tprivate", `x="a, private, max-age=60`, "max-age=60, public; private=x",
	} {
		f.Add(text, "0")
	}
	f.Fuzz(func(t *testing.T, text, age string) {
		now := time.Now()
		header := exchange.Header{{Name: "Cache-Control", Value: text}, {Name: "Age", Value: age}, {Name: "ETag", Value: `"a"`}}
		terms, why := judge(http.StatusOK, header, asking{trimmed: true, sent: now, arrived: now})
		if strings.Count(text, `"`) < 2 && isASCII(text) && saysPersonal.MatchString(text) && !why.personal() {
			t.Errorf("%q is not taken for personal", text)
		}
		if terms.lifetime < unset || terms.lifetime > maxSeconds*time.Second || terms.born.After(now) {
			t.Errorf("%q at the age %q gives %+v", text, age, terms)
		}
	})
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c > '~' })
}

func FuzzRange(f *testing.F) {
	for _, text := range []string{"bytes=0-1", "bytes=-5", "BYTES= 7-", "bytes=1-2,4-5", "bytes=0-99999999999999999999"} {
		f.Add(text, uint16(10))
	}
	f.Fuzz(func(t *testing.T, text string, size uint16) {
		s, ok := parseRange(text, int64(size))
		if !ok {
			return
		}
		resp := exchange.Response{Body: exchange.Whole(make([]byte, size))}
		if makePartial(&resp, s); resp.Status == http.StatusPartialContent && (wholeLength(&resp) != int64(size) || resp.Body.Length == 0) {
			t.Errorf("%q of %d gives %v", text, size, resp.Header)
		}
	})
}

// What a shared store returns is either refused, or an entry that can be served and stored again.
func FuzzStoredObject(f *testing.F) {
	store := NewStore(config.Cache{Memory: config.MB, MaxObject: 64 * config.KB})
	defer store.Close()
	o := object{status: http.StatusOK, terms: terms{lifetime: time.Minute, born: time.Now()}, share: 1, vary: []string{"a"}, selector: "\x00a"}
	o.setHeader(exchange.Header{{Name: "ETag", Value: `"a"`}, {Name: "Surrogate-Key", Value: "k"}})
	o.body, _ = compress.NewForms(compress.Identity, []byte("body"), 100)
	stored, _ := encodeObject(nil, &o)
	f.Add(stored)
	f.Fuzz(func(t *testing.T, stored []byte) {
		o, _, err := store.decodeObject(stored)
		if err != nil {
			return
		}
		r := read{Stage: &Stage{store: store, compressor: new(compress.Compressor)}, req: &exchange.Request{Method: "GET"}, resp: new(exchange.Response), entry: &entry{Value: o}}
		r.answer()
		if again, ok := encodeObject(nil, &o); ok {
			if twin, _, err := store.decodeObject(again); err != nil || !bytes.Equal(twin.body.Plain(), o.body.Plain()) {
				t.Errorf("it does not survive another round: %v", err)
			}
		}
	})
}
