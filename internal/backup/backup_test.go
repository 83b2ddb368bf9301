package backup

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/bus/jetstream"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/control"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/filter"
	"github.com/weirproxy/weir/internal/jobs"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/stream"
)

// A node has all that is stored, and no sockets.
type node struct {
	*Site
	t      *testing.T
	config *config.Config
	bus    *bus.Bus
	jobs   *jobs.Jobs
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, engine bus.Opener, text string) *node {
	dir := t.TempDir()
	cfg, store := must(config.Parse("weir.yaml", []byte(text))), must(stream.Start(dir))
	n := &node{t: t, config: cfg, bus: must(bus.Open(store, engine, cfg.Bus, nil))}
	n.jobs = must(jobs.Open(store, cfg.Bus, n.bus.Room, nil))
	n.Site = &Site{Folder: dir, Switches: must(control.OpenSwitches(store, func(map[string]control.Switch) {})), Filters: must(filter.Open(store, dir))}
	for _, end := range []func(){store.Close, n.Filters.Close, n.Switches.Close, n.bus.Close, n.jobs.Close} {
		t.Cleanup(end)
	}
	n.bus.Apply(cfg)
	n.jobs.Apply(cfg)
	return n
}

func (n *node) publish(count int) {
	drafts := make([]message.Draft, count)
	for i := range drafts {
		drafts[i].Topic = "t"
	}
	if result := n.bus.Publish(drafts, true)[count-1]; result.Err != nil {
		n.t.Fatal(result.Err)
	}
}

func (n *node) file() []byte {
	file := must(n.BackUp(n.bus, n.jobs))
	defer file.Close()
	return must(io.ReadAll(file))
}

func (n *node) backlog() int { return must(n.bus.Group("g")).Backlog }

// A caller leaves when it is told to, if ever.
type caller func() bool

func (c caller) Gone() bool                { return c != nil && c() }
func (caller) Inform(int, exchange.Header) {}

func (n *node) restore(c caller, file []byte) (client.Restored, error) {
	return n.Restore(n.bus, n.jobs, c, bytes.NewReader(file), false)
}

const oneGroup = "groups: {g: {topics: [t]}}"

// broker opens an engine that is no [bus.Exporter].
func broker(store *stream.Engine, keys *dedupe.Table) (bus.Engine, error) {
	engine, err := jetstream.Open(store, keys)
	return struct{ bus.Engine }{engine}, err
}

func TestBacklogsGoIntoABrokerAndDoNotComeOut(t *testing.T) {
	t.Parallel()
	from, to := start(t, jetstream.Open, oneGroup), start(t, broker, oneGroup)
	from.publish(3)
	if got := must(to.restore(nil, from.file())); got.WithoutBacklogs || to.backlog() != 3 {
		t.Fatalf("%+v leaves a backlog of %d", got, to.backlog())
	}
	if got := must(to.restore(nil, to.file())); !got.WithoutBacklogs || got.Messages != 0 || got.Groups != 1 || to.backlog() != 3 {
		t.Errorf("%+v leaves a backlog of %d", got, to.backlog())
	}
}

func TestARestoreGoesOnFromWhereItsCallerLeft(t *testing.T) {
	t.Parallel()
	from, to := start(t, jetstream.Open, oneGroup), start(t, jetstream.Open, oneGroup)
	from.publish(fullItems + 1)
	file := from.file()
	for _, leaveAt := range []int{fullItems, fullItems + 1} {
		if _, err := to.restore(func() bool { return to.backlog() == leaveAt }, file); err == nil || to.backlog() != leaveAt {
			t.Fatalf("%v, with a backlog of %d", err, to.backlog())
		}
	}
	if got := must(to.restore(nil, file)); got.Earlier != got.Holdings || to.backlog() != fullItems+1 {
		t.Errorf("%+v leaves a backlog of %d", got, to.backlog())
	}
}

func TestAScheduleMakesATickThatItHasMissedOnce(t *testing.T) {
	t.Parallel()
	n := start(t, jetstream.Open, `{queues: {q: {}}, schedules: {rare: {cron: "0 3 29 2 *", queue: q}}}`)
	item := must(json.Marshal(map[string]any{"name": "rare", "rule": n.config.Schedules["rare"].Rule(), "through": time.Now().AddDate(-9, 0, 0)}))
	for _, id := range []string{"first", "second"} {
		var file bytes.Buffer
		w := must(newWriter(&file, header{ID: id}))
		must(0, w.end(w.add(schedules, item)))
		must(n.restore(nil, file.Bytes()))
		for end := time.Now().Add(20 * time.Second); n.jobs.Schedules()[0].Next.Before(time.Now()) && time.Now().Before(end); {
			time.Sleep(5 * time.Millisecond)
		}
		if q := must(n.jobs.Queue("q")); q.Backlog != 1 {
			t.Fatalf("after the %s backup there are %d jobs", id, q.Backlog)
		}
	}
}

func TestEachKeysJobsAreInOrderThoughTheFirstIsStoredLast(t *testing.T) {
	t.Parallel()
	n := start(t, jetstream.Open, "queues: {q: {}}")
	var ids []string
	for range 3 {
		job, _, err := n.jobs.Add(jobs.Order{Queue: "q", Key: "k", Payload: []byte("1")})
		ids = append(ids, must(job, err).Name())
	}
	must(n.jobs.Cancel(ids[0], ""))
	must(n.jobs.Retry(ids[0], ""))
	var got []string
	must(0, must(newReader(bytes.NewReader(n.file()))).each(func(_ int, b block) error {
		for _, item := range b.items {
			if job := new(jobs.Job); b.kind == openJobs && job.UnmarshalBinary(item) == nil {
				got = append(got, job.Name())
			}
		}
		return nil
	}))
	if !slices.Equal(got, ids) {
		t.Errorf("got %v, want %v", got, ids)
	}
}
