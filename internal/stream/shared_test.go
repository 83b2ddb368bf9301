package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/natstest"
)

func TestElectionsAreHastened(t *testing.T) {
	if !electionsHastened {
		t.Error("this version of the server keeps its timeouts under other names")
	}
}

// external returns a way to connect to a server that takes only small messages.
func external(t *testing.T) (connect func() *Engine) {
	nats := natstest.Start(t, func(o *server.Options) { o.MaxPayload, o.SyncAlways = leastPayload, false })
	return func() *Engine {
		e, err := Connect(&config.NATS{URL: []config.Secret{config.Secret(nats.URL())}, Namespace: "test"})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(e.Close)
		return e
	}
}

func takeOver(t *testing.T, e *Engine, use Use) (*desk, *Term) {
	term := NewTerm(t.Context(), errors.New("lapsed"))
	term.Extend(time.Now().Add(time.Hour))
	d := &desk{t: t}
	var err error
	d.Journal, err = OpenJournal(e.Within(term, nil), "test", use)
	d.must(err)
	return d, term
}

func TestASharedJournalIsAListThroughRandomChanges(t *testing.T) {
	t.Parallel()
	e, random := external(t)(), rand.New(rand.NewPCG(2, 2))
	d, _ := takeOver(t, e, Payload)
	var list []Record
	for step := range 60 {
		subject, n := []string{"a.x", "a.y", "b"}[random.IntN(3)], random.IntN(3*fewRecords)
		isOfSubject := func(r Record) bool { return r.Subject == subject }
		switch action := random.IntN(11); {
		case action < 6:
			records := make([]Record, n)
			for i := range records {
				records[i] = Record{Subject: subject, Data: fmt.Append(nil, step, i)}
				if random.IntN(40) == 0 {
					records[i].Data = bytes.Repeat(records[i].Data, leastPayload/2)
				}
			}
			d.must(d.Append(records...))
			list = append(list, records...)
		case action == 6 && n < len(list):
			d.must(d.Trim(list[n].Seq))
			list = list[n+1:]
		case action == 7:
			oldest, err := d.Oldest(subject, 0, n)
			d.must(errors.Join(err, d.Shift(oldest)))
			list = only(list, func(r Record) bool {
				return !slices.ContainsFunc(oldest, func(o Record) bool { return o.Seq == r.Seq })
			})
		case action == 8:
			d.must(d.Clear(subject))
			list = slices.DeleteFunc(list, isOfSubject)
		case action == 9 && n < len(list):
			d.must(d.Delete(list[n]))
			list = slices.Delete(list, n, n+1)
		case action == 10:
			d, _ = takeOver(t, e, Payload)
		}
		counts := map[string]int{}
		for _, r := range list {
			counts[r.Subject]++
		}
		if !maps.Equal(d.Subjects(), counts) || (d.Bytes() == 0) != (len(list) == 0) {
			t.Fatalf("step %d: %v in %d bytes; want %v", step, d.Subjects(), d.Bytes(), counts)
		}
		after := random.Uint64N(d.Last() + 1)
		d.expect(d.Read(0, d.Last(), ">"), list)
		d.expect(d.Read(after, d.Last(), "b", "a.x"), only(list, func(r Record) bool { return r.Seq > after && r.Subject != "a.y" }))
	}
}

func TestTheLargestRecordFitsASmallServer(t *testing.T) {
	t.Parallel()
	d, _ := takeOver(t, external(t)(), Latest)
	large := make([]byte, MaxRecord)
	_, _ = rand.NewChaCha8([32]byte{}).Read(large)
	for _, want := range [][]byte{large, large[1:leastPayload], large[:1]} {
		d.must(d.Append(Record{Subject: "a", Data: want}))
		if got, err := d.Latest("a"); !bytes.Equal(got, want) || err != nil {
			t.Errorf("%d bytes of %d: %v", len(got), len(want), err)
		}
	}
}

func TestAFormerOwnerStoresNothing(t *testing.T) {
	t.Parallel()
	connect := external(t)
	old, term := takeOver(t, connect(), Payload)
	kept := []Record{{Subject: "a", Data: []byte("kept")}}
	old.must(old.Append(kept...))
	next, _ := takeOver(t, connect(), Payload)
	if old.Append(Record{Subject: "a"}, Record{Subject: "a"}) == nil {
		t.Error("a write that was under way has passed the fence")
	}
	term.Extend(time.Now())
	if old.Append(Record{Subject: "a"}) == nil || old.Clear("a") == nil {
		t.Error("a change has been made after the term")
	}
	kept = append(kept, Record{Subject: "a", Data: []byte("later")})
	next.must(next.Append(kept[1:]...))
	next.expect(next.Read(0, next.Last(), ">"), kept)
}

func TestAWriteThatIsMadeAgainIsStoredOnce(t *testing.T) {
	t.Parallel()
	d, _ := takeOver(t, external(t)(), Payload)
	records := []Record{{Subject: "a", Data: []byte("1")}, {Subject: "a", Data: []byte("2")}}
	try := func(write string) error {
		return d.commit(t.Context(), records, d.split(d.split(nil, &records[0], 1), &records[1], 1), true, write)
	}
	before := d.Last()
	d.must(try("unanswered"))
	d.last.Store(before)
	if err := try("another"); !errors.Is(err, ErrLateArrivals) {
		t.Error(err)
	}
	d.must(try("unanswered"))
	d.expect(d.Read(0, before+10, ">"), records)
}

func TestALeaseIsWrittenByOneOfTwo(t *testing.T) {
	t.Parallel()
	connect := external(t)
	a, b := NewLease(connect()), NewLease(connect())
	for _, value := range []string{"first", "second"} {
		_, revision, err := a.Read()
		_, written := a.Write([]byte(value), revision)
		_, overwritten := b.Write([]byte("late"), revision)
		if got, _, _ := b.Read(); err != nil || written != nil || overwritten == nil || string(got) != value {
			t.Errorf("%q after %v, %v and %v", got, err, written, overwritten)
		}
	}
}

func TestAFollowerLearnsWhatItHasMissed(t *testing.T) {
	t.Parallel()
	connect := external(t)
	writer, reader := connect(), connect()
	var mu sync.Mutex
	var seen []string
	note := func(text string) {
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, text)
	}
	expect := func(want ...string) {
		t.Helper()
		for end := time.Now().Add(20 * time.Second); ; time.Sleep(5 * time.Millisecond) {
			mu.Lock()
			got := slices.Clone(seen)
			mu.Unlock()
			if slices.Equal(got, want) {
				return
			} else if time.Now().After(end) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	}
	follow := func(e *Engine, f Follower) *Feed {
		feed, err := Follow(e, "test", Keep{Age: time.Hour, Bytes: 4 << 10}, f)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(feed.Close)
		<-feed.Began
		return feed
	}
	out := follow(writer, Follower{Visit: func(News) {}})
	tell := func(name string, size int) {
		if err := out.Append(name, make([]byte, size)); err != nil {
			t.Fatal(err)
		}
	}
	tell("dropped", 3<<10)
	tell("passed over", 3<<10)
	follow(reader, Follower{Visit: func(n News) { note(n.Name) }, Missed: func() { note("missed") }})
	tell("a.b", 1)
	expect("missed", "a.b")

	if err := writer.js.DeleteStream(context.Background(), out.config.Name); err != nil {
		t.Fatal(err)
	}
	expect("missed", "a.b", "missed")
	tell("anew", 1)
	expect("missed", "a.b", "missed", "anew")
}
