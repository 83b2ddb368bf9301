package jetstream

import (
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/bus/enginetest"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/stream"
)

func TestEngine(t *testing.T) {
	t.Parallel()
	enginetest.Run(t, func(*testing.T) bus.Opener { return Open })
}

// snapshot reads a folder that is in use. The error says that a file has gone meanwhile.
func snapshot(dir string) (files fstest.MapFS, err error) {
	files, folder := fstest.MapFS{}, os.DirFS(dir)
	return files, fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		files[path] = (&fstest.MapFile{Mode: fs.ModeDir})
		if err == nil && !entry.IsDir() {
			files[path].Mode = 0
			files[path].Data, err = fs.ReadFile(folder, path)
		}
		return err
	})
}

// crash goes on from the folder as it is at one moment, before anything is closed.
func crash(t *testing.T, r *enginetest.Rig) {
	t.Helper()
	var files fstest.MapFS
	r.Await(func() (err error) {
		before := files
		if files, err = snapshot(r.Dir); err == nil && !reflect.DeepEqual(files, before) {
			err = fmt.Errorf("%s does not come to rest", r.Dir)
		}
		return err
	})
	r.Dir = t.TempDir()
	t.Cleanup(r.Close) // before that folder is removed
	if err := os.CopyFS(r.Dir, files); err != nil {
		t.Fatal(err)
	}
	r.Reopen()
}

func awaitStored(r *enginetest.Rig, most int64) {
	r.Await(func() error {
		if stored := r.Store.Stored(); stored > most {
			return fmt.Errorf("%d bytes are stored; want at most %d", stored, most)
		}
		return nil
	})
}

// churn has a group finish 4MB.
func churn(r *enginetest.Rig, group, topic string) {
	for range 8 {
		r.Ack(group, r.Expect(group, r.Fill(topic, 10, 50_000)...)...)
	}
}

func TestACrashKeepsWhatWasConfirmedOrSynced(t *testing.T) {
	t.Parallel()
	r := enginetest.NewRig(t, Open)
	r.Declare("g", "a")
	ids := r.Fill("a", 4, 10)
	r.Ack("g", r.Expect("g", ids...)[1:3]...)
	r.Sync()
	r.Declare("new", "a")
	keyed := []*message.Message{r.MakeKeyed("a", 10), r.MakeKeyed("unwanted", 10)}
	r.Publish(keyed...)
	crash(t, r)
	r.ExpectKeys(keyed...)
	r.ExpectOnly("g", ids[0], ids[3], keyed[0].ID)
	r.ExpectOnly("new", keyed[0].ID)
}

// A server that rebuilds a journal after a crash finds the replaced records of a subject that was cleared.
func TestADeletedGroupStaysDeletedThroughACrash(t *testing.T) {
	t.Parallel()
	r := enginetest.NewRig(t, Open)
	r.Declare("first", "other")
	r.Declare("deleted", "a")
	r.Fill("a", 1, 10)
	r.Sync()
	r.Delete("deleted")
	r.Declare("heir", "b") // to its number
	crash(t, r)
	r.Declare("deleted", "a")
	ids := r.Fill("a", 1, 10)
	r.ExpectOnly("heir")
	r.ExpectOnly("deleted", ids...)
}

func TestTheDiskIsGivenBackButKeysAreKept(t *testing.T) {
	t.Parallel()
	r := enginetest.NewRig(t, Open)
	r.Declare("g", "a")
	r.Declare("idle", "quiet")
	r.Declare("deleted", "a")
	keyed := []*message.Message{r.MakeKeyed("a", 10), r.MakeKeyed("unwanted", 10)}
	r.Ack("g", r.Expect("g", r.Publish(keyed...)[0])...)
	churn(r, "g", "a")
	r.Delete("deleted")
	awaitStored(r, 0)
	r.Await(func() error {
		files, err := snapshot(r.Dir)
		size := 0
		for _, file := range files {
			size += len(file.Data)
		}
		if size > 200_000 {
			return fmt.Errorf("the files hold %d bytes", size)
		}
		return err
	})
	crash(t, r)
	r.ExpectKeys(keyed...)
	r.ExpectOnly("g")
}

func TestAStuckGroupKeepsOnlyItsOwnOnDisk(t *testing.T) {
	t.Parallel()
	r := enginetest.NewRig(t, Open)
	r.Declare("stuck", "rare")
	r.Declare("busy", "a", "rare")
	var kept []string
	for range 2 {
		kept = append(kept, r.Fill("rare", 1, 10)...)
		r.Ack("busy", r.Expect("busy", kept[len(kept)-1])...)
		churn(r, "busy", "a")
	}
	awaitStored(r, 1000)
	crash(t, r)
	r.ExpectOnly("stuck", kept...)
	r.ExpectOnly("busy")
}

func TestAStragglerKeepsOnlyItselfOnDisk(t *testing.T) {
	t.Parallel()
	r := enginetest.NewRig(t, Open)
	r.Declare("g", "a")
	ids := r.Fill("a", 20, 1000)
	got := r.Expect("g", ids...)
	r.Ack("g", slices.Concat(got[:3], got[6:])...)
	churn(r, "g", "a")
	awaitStored(r, 5000)

	r.Ack("g", got[4]) // by the tag from before it was moved
	later := r.Fill("a", 1, 10)
	r.Sync()
	crash(t, r)
	r.Ack("g", r.ExpectOnly("g", ids[3], ids[5], later[0])...)
	awaitStored(r, 0)
}

// A restless engine trims before each commit, so that a short test meets many rounds.
type restless struct {
	*Engine
	trimmer trimmer
}

func (e *restless) Publish(messages []*message.Message) error {
	if err := e.trimmer.round(e.Engine); err != nil {
		return err
	}
	return e.Engine.Publish(messages)
}

func openRestless(store *stream.Engine, keys *dedupe.Table) (bus.Engine, error) {
	opened, err := Open(store, keys)
	if err != nil {
		return nil, err
	}
	e := opened.(*Engine)
	e.stop()
	<-e.done
	return &restless{Engine: e}, nil
}

func TestTrimmingAndCrashesLoseNothing(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r := enginetest.NewRig(t, openRestless)
			r.Wander(seed, func() { crash(t, r) })
		})
	}
}

func TestDeletedGroupsLeaveNothingAndStayDeleted(t *testing.T) {
	t.Parallel()
	r := enginetest.NewRig(t, Open)
	r.Declare("kept", "a")
	ids := r.Fill("a", 3, 10)
	r.Ack("kept", r.Expect("kept", ids...)[1])
	for i := range 30 {
		name := fmt.Sprint("gone", i)
		r.Declare(name, "a")
		r.Delete(name)
	}
	r.Await(func() error {
		if subjects := r.Engine.(*Engine).positions.Subjects(); len(subjects) > 10 {
			return fmt.Errorf("%d positions are stored", len(subjects))
		}
		return nil
	})
	crash(t, r)
	if n := len(r.Engine.(*Engine).queues); n != 1 {
		t.Errorf("%d groups are there after a crash", n)
	}
	r.Expect("kept", ids[0], ids[2])
}
