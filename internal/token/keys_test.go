package token

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestARedirectDoesNotPassOnTheIssuersQuery(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Referer() != "" {
			t.Errorf("the other host was told %s", r.Referer())
		}
		fmt.Fprint(w, `{"keys": []}`)
	}))
	defer other.Close()
	issuer := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusFound))
	defer issuer.Close()
	if _, err := fetchKeys(t.Context(), issuer.URL+"/?secret=hunter2"); err != nil {
		t.Error(err)
	}
}
