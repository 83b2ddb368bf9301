package filter

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
)

// lines lists the ids from one number up to another.
func lines(from, to int) string {
	var text strings.Builder
	for id := from; id < to; id++ {
		fmt.Fprintln(&text, id)
	}
	return text.String()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// skus configures one filter, in which a false positive is too rare to meet.
func skus(source string) map[string]*config.Filter {
	return map[string]*config.Filter{"skus": {
		Source: config.Secret(source), Refresh: 10 * time.Minute, FalsePositive: 1e-9, MaxAge: 30 * time.Minute, Timeout: time.Minute,
	}}
}

// expect checks that each id passes, or with a ! before it, that it is refused.
func expect(t *testing.T, s *Set, ids ...string) {
	t.Helper()
	for _, id := range ids {
		if id, refused := strings.CutPrefix(id, "!"); s.Get("skus").MayHave(id) == refused {
			t.Errorf("%.20q: refused should be %v: %+v", id, refused, s.Status())
		}
	}
}

func expectStatus(t *testing.T, err error, status int) {
	t.Helper()
	if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Status != status {
		t.Errorf("got %v, want %d", err, status)
	}
}

// A rig is a set with a file for its source, and stands in for its store.
type rig struct {
	*Set
	t      *testing.T
	dir    string
	file   string
	counts map[config.Secret]int
	fault  error
}

func (r *rig) newList() (*list, error)                          { return newList(r.dir) }
func (r *rig) count(_ string, source config.Secret) int         { return r.counts[source] }
func (r *rig) setCount(_ string, source config.Secret, ids int) { r.counts[source] = ids }
func (r *rig) record(string, hashes) error                      { return r.fault }
func (r *rig) close()                                           {}

func (r *rig) write(text string) { must(r.t, os.WriteFile(r.file, []byte(text), 0o600)) }

// after lets some time pass, and the load that is then due end.
func (r *rig) after(d time.Duration, ids ...string) {
	r.t.Helper()
	time.Sleep(d + settle)
	synctest.Wait()
	expect(r.t, r.Set, ids...)
}

func withRig(t *testing.T, text string, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{Set: newSet(), t: t, dir: t.TempDir(), file: filepath.Join(t.TempDir(), "ids"), counts: map[config.Secret]int{}}
		r.store = r
		defer r.Close()
		r.write(text)
		r.Apply(skus(r.file))
		test(t, r)
	})
}

func TestAListIsReadAsPeopleWriteIt(t *testing.T) {
	long := strings.Repeat("x", 500_000)
	withRig(t, "\uFEFFa\r\n\r\n \tb c \t\n\n"+long+"\n#d\n{e}\nlast", func(t *testing.T, r *rig) {
		expect(t, r.Set, "anything")
		r.after(0, "a", "b c", " b c ", long, "#d", "{e}", "last", "", "!b", "!A", "!"+long[1:], "!anything")
		if status := r.Status()[0]; status.State != client.FilterReady || status.IDs != 6 || status.Loads != 1 {
			t.Errorf("%+v", status)
		}
		if left, _ := os.ReadDir(r.dir); len(left) != 0 {
			t.Errorf("files are left: %v", left)
		}
	})
}

func TestAnOldFilterStopsRefusing(t *testing.T) {
	withRig(t, "1\n", func(t *testing.T, r *rig) {
		r.after(0, "1", "!2")
		must(t, os.Remove(r.file))
		r.after(29*time.Minute, "1", "!2")
		r.after(time.Minute, "1", "2")
		if status := r.Status()[0]; status.State != client.FilterStale || status.Error == "" || strings.Contains(status.Error, r.file) {
			t.Errorf("%+v", status)
		}
		r.write("1\n2\n")
		r.after(maxRetry, "1", "2", "!3")
	})
}

func TestAFileThatIsBeingWrittenIsNotTaken(t *testing.T) {
	withRig(t, lines(0, 1), func(_ *testing.T, r *rig) {
		for id := 2; id <= 100; id++ {
			time.Sleep(settle / 3)
			r.write(lines(0, id))
			expect(r.t, r.Set, "99")
		}
		r.after(maxRetry, "99", "!100")
	})
}

func TestAShrunkListIsTakenOnlyOnceItLasts(t *testing.T) {
	for name, shrunk := range map[string]string{"by much": "new\n" + lines(0, 50), "inside a line": "new\n" + lines(0, 97) + "9"} {
		t.Run(name, func(t *testing.T) {
			withRig(t, lines(0, 100), func(_ *testing.T, r *rig) {
				r.after(0, "99", "!new")
				r.write(shrunk)
				r.after(10*time.Minute, "99", "new", "!100")
				r.write(lines(0, 100))
				r.after(10*time.Minute, "99", "!new")
				r.write(shrunk)
				r.after(10*time.Minute, "99", "new")
				r.after(10*time.Minute, "99", "new")
				r.after(10*time.Minute, "!99", "new")
			})
		})
	}
}

func TestAReloadRefreshes(t *testing.T) {
	withRig(t, lines(0, 100), func(t *testing.T, r *rig) {
		r.after(0, "0", "!100")
		held := r.Get("skus")
		r.write(lines(2, 101))
		r.Apply(skus(r.file))
		expect(t, r.Set, "0", "!101")
		r.after(0, "!0", "100")

		tuned := skus(r.file)
		tuned["skus"].Refresh = time.Minute
		r.Apply(tuned)
		expect(t, r.Set, "100", "!0")

		synctest.Wait()
		r.file += ".other"
		r.write("other\n")
		r.Apply(skus(r.file))
		expect(t, r.Set, "other")
		r.after(0, "other", "!100")
		if held != r.Get("skus") {
			t.Error("the filter was replaced")
		}
		r.Apply(nil)
		if !held.MayHave("100") || r.Get("skus") != nil || len(r.Status()) != 0 {
			t.Error("the filter is still there")
		}
	})
}

func TestAdditionsLastADay(t *testing.T) {
	withRig(t, "1\n", func(t *testing.T, r *rig) {
		_, err := r.Add("skus", []string{"early"})
		must(t, err)
		r.after(0, "early", "!unstored")
		r.fault = errors.New("the disk is full")
		_, err = r.Add("skus", []string{"unstored"})
		expectStatus(t, err, http.StatusServiceUnavailable)
		expect(t, r.Set, "unstored")
		r.Apply(nil)
		r.Apply(skus(r.file))
		r.after(24*time.Hour-time.Minute, "early", "unstored", "!2")
		r.after(12*time.Minute, "1", "!early", "!unstored")
	})
}

func TestAdditionsAreBounded(t *testing.T) {
	withRig(t, "listed\n", func(t *testing.T, r *rig) {
		r.after(0, "!0")
		many := strings.Fields(lines(0, maxAtOnce+1))
		_, err := r.Add("nope", many[:1])
		expectStatus(t, err, http.StatusNotFound)
		for _, bad := range [][]string{nil, {"0", " "}, many} {
			_, err = r.Add("skus", bad)
			expectStatus(t, err, http.StatusBadRequest)
		}
		expect(t, r.Set, "!0")
		_, err = r.Add("skus", many[1:]) // far more than the filter was sized for
		must(t, err)
		expect(t, r.Set, many[1:]...)
		r.after(10*time.Minute, "listed", "1", "!0")

		r.Get("skus").keepFor(0) // the rest need only be counted
		for range maxAdditions/maxAtOnce - 1 {
			_, err = r.Add("skus", many[1:])
			must(t, err)
		}
		_, err = r.Add("skus", many[:1])
		expectStatus(t, err, http.StatusTooManyRequests)
		must(t, os.Remove(r.file))
		time.Sleep(additionsLast + time.Second)
		_, err = r.Add("skus", many[:1])
		must(t, err)
	})
}
