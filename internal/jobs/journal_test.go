package jobs

import (
	"errors"
	"testing"

	"github.com/weirproxy/weir/internal/stream"
)

func TestWhatIsTrimmedIsNotKept(t *testing.T) {
	store, err := stream.Start(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	var s cachedJournal
	if s.Journal, err = stream.OpenJournal(store, "history", stream.Payload); err != nil {
		t.Fatal(err)
	}
	records := []stream.Record{{Subject: subject, Data: []byte("gone")}, {Subject: subject, Data: []byte("kept")}}
	err = s.Append(records...)
	for _, r := range records {
		s.keep(r.Seq, r.Data)
	}
	if err = errors.Join(err, s.trim(records[0].Seq)); err != nil {
		t.Fatal(err)
	}
	if len(s.young) != 1 || string(s.young[records[1].Seq]) != "kept" {
		t.Errorf("memory holds %v", s.young)
	}
}
