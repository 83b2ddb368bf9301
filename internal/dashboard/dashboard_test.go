package dashboard_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/dashboard"
)

func get(path, etag string) *httptest.ResponseRecorder {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
	r.Header.Set("If-None-Match", etag)
	dashboard.Handler().ServeHTTP(w, r)
	return w
}

func TestFilesAreGuardedAndRevalidated(t *testing.T) {
	other := ""
	for path, kind := range map[string]string{
		"/": "text/html", "/assets/dashboard.js": "javascript", "/assets/dashboard.css": "text/css",
		"/assets/icon.svg": "image/svg+xml", "/assets/licenses.txt": "text/plain",
	} {
		w := get(path, other)
		if w.Code != http.StatusOK || w.Body.Len() == 0 {
			t.Fatalf("%s, with another file's ETag: status %d and %d bytes", path, w.Code, w.Body.Len())
		}
		for name, parts := range map[string][]string{
			"Content-Type": {kind}, "X-Content-Type-Options": {"nosniff"}, "Referrer-Policy": {"no-referrer"}, "Cache-Control": {"no-cache"},
			"Content-Security-Policy": {
				"default-src 'none';", "script-src 'self';", "style-src 'self';", "connect-src 'self';", "img-src 'self';",
				"frame-ancestors 'none';", "base-uri 'none';", "form-action 'none';",
			},
		} {
			for _, part := range parts {
				if got := w.Header().Get(name); !strings.Contains(got, part) {
					t.Errorf("%s: %s is %q, without %q", path, name, got, part)
				}
			}
		}
		other = w.Header().Get("ETag")
		if again := get(path, other); again.Code != http.StatusNotModified {
			t.Errorf("%s, with its own ETag: status %d", path, again.Code)
		}
	}
}

func TestFoldersAreNotListed(t *testing.T) {
	for _, path := range []string{"/assets", "/assets/", "/assets/missing.js"} {
		if w := get(path, ""); w.Code != http.StatusNotFound {
			t.Errorf("%s: status %d", path, w.Code)
		}
	}
}
