package stream

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// A desk has one journal, whose engine it can restart.
type desk struct {
	*Journal
	t   *testing.T
	dir string
	use Use
}

func newDesk(t *testing.T, use Use) *desk {
	d := &desk{t: t, dir: t.TempDir(), use: use}
	d.restart()
	t.Cleanup(func() { d.engine.Close() })
	return d
}

func (d *desk) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *desk) restart() {
	if d.Journal != nil {
		d.engine.Close()
	}
	e, err := Start(d.dir)
	d.must(err)
	d.Journal, err = OpenJournal(e, "test", d.use)
	d.must(err)
}

func (d *desk) expect(r *Reader, want []Record) {
	d.t.Helper()
	var got []Record
	for record, err := range r.All() {
		d.must(err)
		got = append(got, record)
	}
	d.compare(got, want)
}

func (d *desk) compare(got, want []Record) {
	d.t.Helper()
	if !slices.EqualFunc(got, want, func(a, b Record) bool { return a.Seq == b.Seq && a.Subject == b.Subject && bytes.Equal(a.Data, b.Data) }) {
		d.t.Fatalf("got  %.4v\nwant %.4v", got, want)
	}
}

func only(records []Record, fits func(Record) bool) []Record {
	return slices.DeleteFunc(slices.Clone(records), func(r Record) bool { return !fits(r) })
}

func TestAJournalIsAListThroughRandomChanges(t *testing.T) {
	d, random := newDesk(t, Payload), rand.New(rand.NewPCG(1, 1))
	anySubject := func() string { return []string{"a.x", "a.y", "b"}[random.IntN(3)] }
	var list []Record
	last := uint64(0)
	for step := range 80 {
		subject, n := anySubject(), random.IntN(2*batchFrom)
		switch action := random.IntN(12); {
		case action < 6:
			records := make([]Record, n)
			for i := range records {
				records[i] = Record{Subject: anySubject(), Data: fmt.Append(nil, step, i)}
			}
			d.must(d.Append(records...))
			list, last = append(list, records...), last+uint64(n)
		case action == 6:
			through := random.Uint64N(last + 1)
			d.must(d.Trim(through))
			list = only(list, func(r Record) bool { return r.Seq > through })
		case action == 7:
			oldest := only(list, func(r Record) bool { return r.Subject == subject })
			d.must(d.Shift(oldest[:min(n, len(oldest))]))
			list = only(list, func(r Record) bool {
				if r.Subject == subject {
					n--
				}
				return r.Subject != subject || n < 0
			})
		case action == 8:
			d.must(d.Clear(subject))
			list = only(list, func(r Record) bool { return r.Subject != subject })
		case action == 9 && n < len(list):
			d.must(d.Delete(list[n]))
			if data, err := d.Get(list[n].Seq); data != nil || err != nil {
				t.Fatal(data, err)
			}
			list = slices.Delete(list, n, n+1)
		case action == 10:
			d.restart()
		}

		counts := map[string]int{}
		for _, r := range list {
			counts[r.Subject]++
		}
		if !maps.Equal(d.Subjects(), counts) || d.Last() != last || (d.engine.Stored() == 0) != (len(list) == 0) {
			t.Fatalf("step %d: %v up to %d in %d bytes; want %v up to %d", step, d.Subjects(), d.Last(), d.engine.Stored(), counts, last)
		}
		after, through := random.Uint64N(last+1), last-random.Uint64N(last/4+1)
		d.expect(d.Read(0, last, ">"), list)
		d.expect(d.Read(after, through, "a.*"), only(list, func(r Record) bool { return r.Seq > after && r.Seq <= through && r.Subject != "b" }))
		oldest, err := d.Oldest(subject, after, 3)
		d.must(err)
		want := only(list, func(r Record) bool { return r.Seq > after && r.Subject == subject })
		d.compare(oldest, want[:min(3, len(want))])
	}
}

func TestAJournalTakesManyRecordsAndLargeOnes(t *testing.T) {
	d := newDesk(t, Payload)
	records := slices.Repeat([]Record{{Subject: "small", Data: []byte("x")}}, maxBatch+20)
	for i, size := range []int{readBytes - 100, readBytes + 1, 0, MaxRecord, 1} {
		records[len(records)-6+i] = Record{Subject: "large", Data: make([]byte, size)}
	}
	d.must(d.Append(records...))
	d.expect(d.Read(0, d.Last(), ">"), records)
	if page, err := d.Oldest("large", 0, 5); len(page) != 4 || !IsPageFull(page) || err != nil {
		t.Errorf("a page of %d, %v", len(page), err)
	}
}

func TestAFollowerSeesOldAndNewRecordsOnce(t *testing.T) {
	d := newDesk(t, Bookkeeping)
	records := slices.Repeat([]Record{{Subject: "a"}}, 3+batchFrom)
	d.must(d.Append(records[:3]...))
	var seen []Record
	d.must(d.Follow(1, func(r Record) { seen = append(seen, r) }))
	d.must(d.Append(records[3:]...))
	d.compare(seen, records[1:])
	if d.engine.Stored() != 0 {
		t.Error("bookkeeping counts as stored")
	}
}

func TestAJournalOfTheLatestKeepsOneRecordForEachSubject(t *testing.T) {
	d, name := newDesk(t, Latest), Word("a.b *>")
	var records []Record
	for text := range strings.FieldsSeq("1 2 3 4 5 6 7 8 9") {
		records = append(records, Record{Subject: name, Data: []byte(text)})
	}
	d.must(d.Append(records[:8]...))
	d.must(d.Append(records[8:]...))
	d.restart()
	d.expect(d.Read(0, d.Last(), ">"), records[8:])
	for subject, want := range map[string]string{name: "9", "unknown": ""} {
		if got, err := d.Latest(subject); string(got) != want || err != nil {
			t.Errorf("%s: %q, %v", subject, got, err)
		}
	}
}
