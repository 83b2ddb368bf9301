package client

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestIDsKeepTheirDigits(t *testing.T) {
	var change FilterChange
	err := json.Unmarshal([]byte(`{"add": [ "a\u0062", 18446744073709551617 , -1.50, "007"]}`), &change)
	if err != nil || !slices.Equal(change.Add, IDs{"ab", "18446744073709551617", "-1.50", "007"}) {
		t.Errorf("%q, %v", change.Add, err)
	}
	for _, bad := range []string{`[null]`, `[true]`, `[[1]]`, `[{}]`, `"1"`} {
		if json.Unmarshal([]byte(bad), new(IDs)) == nil {
			t.Errorf("%s was taken", bad)
		}
	}
}
