package stream

import (
	"context"
	"testing"
	"time"
)

func TestARequestEndsWhenItsBytesAreExactlyUsed(t *testing.T) {
	e, err := Start(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	j, err := OpenJournal(e, "words", Payload)
	if err == nil {
		err = j.Append(Record{Subject: "a", Data: []byte("first")}, Record{Subject: "a", Data: make([]byte, 1000)})
	}
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	for size, fitted := 1, false; !fitted; size++ { // the first size that fits a record has nothing to spare
		r := j.Read(0, j.Last(), ">")
		if err := r.open(ctx); err != nil {
			t.Fatal(err)
		}
		records, err := r.request(ctx, readRecords, size)
		r.Close()
		if err != nil {
			t.Fatalf("with %d bytes: %d records and %v", size, len(records), err)
		}
		fitted = len(records) > 0
	}
}
