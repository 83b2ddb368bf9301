package stream

import (
	"errors"
	"testing"
	"time"
)

func TestALogForgets(t *testing.T) {
	e, err := Start(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	replay := func(maxAge time.Duration) (all string) {
		log, err := OpenLog(e, "words", maxAge, func(name string, record []byte, _ time.Time) { all += name + string(record) })
		if err == nil && maxAge == time.Hour && all == "" {
			err = errors.Join(log.Append("a..b *>", []byte("1")), log.Append("c", []byte("2")))
		}
		if err != nil {
			t.Fatal(err)
		}
		return all
	}
	replay(time.Hour)
	if all := replay(time.Hour); all != "a..b *>1c2" {
		t.Errorf("got %q", all)
	}
	for deadline := time.Now().Add(10 * time.Second); replay(100*time.Millisecond) != ""; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the records are still there")
		}
	}
}
