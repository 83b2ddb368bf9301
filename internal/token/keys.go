package token

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"

	"github.com/weirproxy/weir/internal/exchange"
)

const (
	fetchTimeout = 5 * time.Second
	maxKeySet    = 1 << 20
)

// keys are one version of a JSON Web Key Set (RFC 7517).
type keys struct {
	text string
	all  []jose.JSONWebKey
}

var issuers = &http.Client{Timeout: fetchTimeout, CheckRedirect: exchange.CheckRedirect}

func fetchKeys(ctx context.Context, location string) (*keys, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, err
	}
	resp, err := issuers.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, failed.Err // without the URL, whose query may hold a secret
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the issuer answered %d", resp.StatusCode)
	}
	text, err := io.ReadAll(io.LimitReader(resp.Body, maxKeySet))
	if err != nil {
		return nil, err
	}
	return parseKeys(text)
}

// parseKeys skips the keys that it has no use for, since a set may hold any kind.
func parseKeys(text []byte) (*keys, error) {
	var set struct{ Keys []json.RawMessage }
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &set); err != nil {
		return nil, fmt.Errorf("the reply is not a key set of at most 1MB: %w", err)
	}
	k := &keys{text: string(text)}
	for _, raw := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" {
			k.all = append(k.all, key)
		}
	}
	if set.Keys == nil {
		return nil, errors.New(`the reply has no "keys"`)
	}
	return k, nil
}

// fitting returns the keys that may have signed a token.
func (k *keys) fitting(t *jwt.Token) (set jwt.VerificationKeySet) {
	if k == nil {
		return set
	}
	id, _ := t.Header["kid"].(string)
	for _, key := range k.all {
		if (id == "" || key.KeyID == "" || key.KeyID == id) && (key.Algorithm == "" || key.Algorithm == t.Method.Alg()) {
			set.Keys = append(set.Keys, key.Key)
		}
	}
	return set
}
