package client

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"time"
)

// A FilterChange names ids that have come to exist.
type FilterChange struct {
	Add IDs `json:"add"`
}

// IDs is a list that may hold JSON numbers as well as strings. A number stands for its text as written.
type IDs []string

// UnmarshalJSON reads the list.
func (ids *IDs) UnmarshalJSON(text []byte) error {
	notIDs := errors.New("expected a list of ids, each a string or a number")
	var items []json.RawMessage
	if json.Unmarshal(text, &items) != nil {
		return notIDs
	}
	*ids = make(IDs, len(items))
	for i, item := range items {
		if first := item[0]; first == '-' || first >= '0' && first <= '9' {
			(*ids)[i] = string(item)
		} else if first != '"' || json.Unmarshal(item, &(*ids)[i]) != nil {
			return notIDs
		}
	}
	return nil
}

// FilterAdded answers a FilterChange.
type FilterAdded struct {
	Added int `json:"added"`
	// Until is how long the ids are kept at least, whether or not the source lists them.
	Until time.Time `json:"until"`
}

// A FilterState says whether a filter refuses ids.
type FilterState string

// The states. Every id passes in all but the first.
const (
	FilterReady   FilterState = "ready"
	FilterLoading FilterState = "loading" // the source has given no good list yet
	FilterStale   FilterState = "stale"   // the last good list is older than max_age
)

// FilterStatus describes a filter. It leaves out the source, which may hold a secret.
type FilterStatus struct {
	Name  string      `json:"name"`
	State FilterState `json:"state"`
	// IDs and Loaded describe the last good list.
	IDs    int       `json:"ids"`
	Loaded time.Time `json:"loaded,omitzero"`
	// Added counts the additions of the last 24 hours.
	Added    int    `json:"added"`
	Bytes    int64  `json:"bytes"`
	Loads    uint64 `json:"loads"` // the good ones
	Failures uint64 `json:"failures"`
	// Error says why the latest load failed, if it did.
	Error string `json:"error,omitempty"`
}

// AddToFilter makes ids pass a filter. When it returns without an error, they pass and are on disk.
func (c *Client) AddToFilter(ctx context.Context, filter string, ids ...string) (FilterAdded, error) {
	return call[FilterAdded](ctx, c, http.MethodPost, "/v1/filters/"+url.PathEscape(filter), FilterChange{ids})
}
