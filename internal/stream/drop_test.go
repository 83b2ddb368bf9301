package stream

import (
	"strconv"
	"testing"
)

func TestCompactionForgetsEmptySubjects(t *testing.T) {
	shared, _ := takeOver(t, external(t)(), Latest)
	for _, d := range []*desk{newDesk(t, Latest), shared} {
		d.must(d.Append(Record{Subject: "kept", Data: []byte("old")}, Record{Subject: "kept", Data: []byte("new")}))
		for i := range 2 * spareSubjects {
			d.must(d.Append(Record{Subject: strconv.Itoa(i), Data: []byte("gone")}, Record{Subject: strconv.Itoa(i)}))
		}
		d.must(d.Compact(1))
		if got, err := d.Latest("kept"); string(got) != "new" || err != nil || len(d.Subjects()) != 1 {
			t.Errorf("%q, %v of %v", got, err, d.Subjects())
		}
		d.must(d.Append(Record{Subject: "kept"}))
	}
}
