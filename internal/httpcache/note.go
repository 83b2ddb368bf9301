package httpcache

import (
	"strings"
	"time"

	"github.com/weirproxy/weir/cache"
)

// A note on an ordinary route ends with the first reply that can be stored. On a trimmed route, the
// replies to whole requests are not looked at, so a note there must run out sooner.
const (
	noteLasts        = time.Minute
	trimmedNoteLasts = 10 * time.Second
)

func (p *policy) noteLife() time.Duration {
	if p.trimmed {
		return trimmedNoteLasts
	}
	return noteLasts
}

// leaveNote records that the key's replies are not stored. A note is renewed halfway through its life,
// so a busy key's requests do not queue behind each other again.
func (f *fetch) leaveNote() *entry {
	if e := f.entry; e != nil && e.Value.note != "" && e.Until.Sub(f.now) > f.noteLife()/2 &&
		(e.Value.note == f.why || !f.trimmed && e.Value.note != partial || f.why == partial) {
		return e
	}
	note := object{note: f.why, noteClass: f.class, vary: f.dependsOn()}
	return f.putNote(strings.Clone(f.key), note, f.requestTags(f.req), f.began, f.entry)
}

func (s *Stage) putNote(key string, o object, tags []string, began cache.Stamp, seen *entry) *entry {
	note := &entry{Value: o, Tags: tags, Size: o.size(), Until: time.Now().Add(s.noteLife()), Began: began}
	s.store.cache.Put(key, note, seen)
	return note
}
