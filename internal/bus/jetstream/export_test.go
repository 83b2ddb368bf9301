package jetstream

import (
	"slices"
	"testing"

	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/bus/enginetest"
	"github.com/weirproxy/weir/internal/message"
)

// walk returns the ids for each group, and how many messages there are.
func walk(t *testing.T, x bus.Export) (ids map[string][]string, visits int) {
	t.Helper()
	defer x.Close()
	ids = map[string][]string{}
	err := x.Walk(func(m message.Stored, groups []string) error {
		visits++
		for _, group := range groups {
			ids[group] = append(ids[group], m.Decode().ID)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return ids, visits
}

func TestAnExportHasStragglersBeforeWhatCameAfterThem(t *testing.T) {
	t.Parallel()
	r := enginetest.NewRig(t, openRestless)
	r.Declare("g", "a", "both")
	r.Declare("idle", "both")
	first := r.Fill("a", 3, 10)
	r.Ack("g", r.Expect("g", first...)[1])
	r.Ack("g", r.Expect("g", r.Fill("a", 10, 50_000)...)...)
	var shared []string
	for range 6 { // in which the stragglers are carried
		shared = append(shared, r.Fill("both", 2, 10)...)
	}
	awaitStored(r, 5000)
	for range 2 {
		ids, visits := walk(t, r.Engine.(bus.Exporter).Export())
		if want := slices.Concat(first[:1], first[2:], shared); !slices.Equal(ids["g"], want) || !slices.Equal(ids["idle"], shared) || visits != len(want) {
			t.Errorf("%d messages are exported as %v; want %v", visits, ids, want)
		}
		if n, err := Backlog(r.Store); n != 2+2*len(shared) || err != nil {
			t.Errorf("the backlog is %d, %v", n, err)
		}
		crash(t, r)
	}
}

func TestAnExportKeepsWhatIsAckedAfterIt(t *testing.T) {
	t.Parallel()
	r := enginetest.NewRig(t, openRestless)
	r.Declare("g", "a")
	want := r.Fill("a", 10, 1000)
	x := r.Engine.(bus.Exporter).Export()
	r.Ack("g", r.Expect("g", want...)...)
	for range 3 { // rounds of trimming
		r.Publish()
	}
	if ids, _ := walk(t, x); !slices.Equal(ids["g"], want) {
		t.Errorf("the export has %v", ids)
	}
	r.Publish()
	awaitStored(r, 0)
}
