package bus

import (
	"maps"
	"time"

	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/pack"
	"github.com/weirproxy/weir/internal/stream"
)

// A note keeps a message's attempts and backoff through a restart, while the engine knows only that it is not acked.
type note struct {
	attempts int
	due      time.Time
}

func (n note) appendTo(w *pack.Writer, id string) {
	w.String(id)
	w.Int(int64(n.attempts))
	w.Time(n.due)
}

func readNote(r *pack.Reader) (id string, n note) { return r.Text(), note{int(r.Int()), r.Time()} }

// allNotes returns those of the messages that have been tried, whether or not they have been fetched since.
func (g *group) allNotes() map[string]note {
	g.filling.Lock()
	defer g.filling.Unlock()
	notes := maps.Clone(g.notes)
	g.visit(func(t *task) {
		if t.Attempts > 0 {
			notes[t.Item.ID] = note{t.Attempts, t.Due}
		}
	})
	return notes
}

// maxNotes bounds a group's notes in bytes. A message without one is tried at once, with all attempts ahead of it.
const maxNotes = 768 << 10

func notesSubject(group string) string { return "attempts." + stream.Word(group) }

func (b *Bus) loadNotes(group string) (map[string]note, error) {
	data, err := b.notes.Latest(notesSubject(group))
	notes := map[string]note{}
	for r := (pack.Reader{Rest: data}); len(r.Rest) > 0 && r.Err() == nil; {
		id, n := readNote(&r)
		notes[id] = n
	}
	return notes, err
}

// saveNotes stores those of each group that has been at work.
func (b *Bus) saveNotes() error {
	b.changing.Lock()
	defer b.changing.Unlock()
	var records []stream.Record
	noted := map[*group]noting{}
	for _, g := range b.roster.Load().groups {
		counts := g.dispatcher.Counts()
		if counts == g.noted.at {
			continue
		}
		var w pack.Writer
		g.visit(func(t *task) {
			if t.Attempts > 0 && len(w) < maxNotes {
				note{t.Attempts, t.Due}.appendTo(&w, t.Item.ID)
			}
		})
		noted[g] = noting{counts, len(w) > 0}
		if len(w) > 0 || g.noted.any {
			records = append(records, stream.Record{Subject: notesSubject(g.name), Data: w})
		}
	}
	if err := b.notes.Append(records...); err != nil {
		return err
	}
	for g, n := range noted {
		g.noted = n
	}
	return b.notes.Compact(len(b.roster.Load().groups)) // the shelf's mark is saved by the same goroutine
}

// A noting says when a group's notes were saved, and whether there were any.
type noting struct {
	at  delivery.Counts
	any bool
}
