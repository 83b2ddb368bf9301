package bus

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/stream"
)

// A slot is the messages for one group, or for none, that come up at one time. Its subject is that time in
// milliseconds, its kind and the word for the group.
type slot struct {
	at    time.Time
	group string // as a word
	count int
}

// The finest slots end when their messages are due. The others begin well before.
const finestSlot = 25 * time.Millisecond

var slotWidths = []time.Duration{3 * time.Hour, 2 * time.Minute, 2 * time.Second}

// The kinds of slot.
const finest, wider = ".due.", ".far."

func subjectFor(m *message.Message, now time.Time) string {
	due := dueOf(m)
	at, kind := due.Add(finestSlot-1).Truncate(finestSlot), finest
	if i := slices.IndexFunc(slotWidths, func(width time.Duration) bool { return due.Sub(now) > 2*width }); i >= 0 {
		at, kind = due.Truncate(slotWidths[i]), wider
	}
	return subjectOf(at, kind, m.To)
}

func subjectOf(at time.Time, kind, group string) string {
	return strconv.FormatInt(at.UnixMilli(), 10) + kind + wordFor(group)
}

func parseSlot(subject string) slot {
	words := strings.Split(subject, ".")
	at, _ := strconv.ParseInt(words[0], 10, 64) // as subjectOf has written it
	return slot{at: time.UnixMilli(at), group: words[len(words)-1]}
}

func dueOf(m *message.Message) time.Time {
	if m.To != "" {
		return m.At
	}
	return m.Due
}

func wordFor(group string) string { return "to" + stream.Word(group) }
