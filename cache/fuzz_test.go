package cache

import (
	"reflect"
	"testing"
)

func FuzzPurgeRecord(f *testing.F) {
	f.Add([]byte(recordOf([]debt{{name: "a", soft: true}, {name: "b", prefix: true}}).encode()))
	f.Fuzz(func(t *testing.T, stored []byte) {
		if r, ok := decodeRecord(stored); ok {
			if again, ok := decodeRecord(r.encode()); !ok || !reflect.DeepEqual(again.purges(), r.purges()) {
				t.Errorf("%v has become %v", r, again)
			}
		}
	})
}
