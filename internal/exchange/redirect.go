package exchange

import (
	"errors"
	"net/http"
)

// ErrRedirect is for a redirect that [CheckRedirect] does not follow.
var ErrRedirect = errors.New("too many redirects, or one that leaves https")

// CheckRedirect is the rule for a URL in the configuration that weir fetches for itself.
func CheckRedirect(next *http.Request, earlier []*http.Request) error {
	next.Header.Del("Referer") // which would pass on the URL's query, and any secret in it
	if len(earlier) >= 5 || earlier[0].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return ErrRedirect
	}
	return nil
}
