package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/problem"
	"github.com/weirproxy/weir/internal/stream"
)

// A morgue keeps dead letters, under a subject for each group, until they are replayed or discarded.
type morgue struct {
	journal *stream.Journal
	taking  sync.Mutex // one taker at a time
}

func openMorgue(store *stream.Engine) (*morgue, error) {
	journal, err := stream.OpenJournal(store, "dead", stream.Payload)
	return &morgue{journal: journal}, err
}

func (d *morgue) count(group string) int { return d.journal.Count(stream.Word(group)) }

func (d *morgue) add(messages []*message.Message) error {
	records := make([]stream.Record, len(messages))
	for i, m := range messages {
		records[i] = stream.Record{Subject: stream.Word(m.To), Data: message.Append(nil, m)}
	}
	return d.journal.Append(records...)
}

func (d *morgue) drop(group string) error {
	d.taking.Lock()
	defer d.taking.Unlock()
	return d.journal.Clear(stream.Word(group))
}

// DeadLetters returns up to limit of a group's, and a cursor to go on from if there may be more.
func (b *Bus) DeadLetters(group, cursor string, limit int) (letters []*message.Message, next string, err error) {
	if _, err := b.group(group); err != nil {
		return nil, "", err
	}
	after, err := strconv.ParseUint(cmp.Or(cursor, "0"), 10, 64)
	if err != nil {
		return nil, "", errors.New("cursor: give that of the page before")
	}
	records, err := b.dead.journal.Oldest(stream.Word(group), after, limit+1)
	if err != nil {
		return nil, "", problem.Unavailable(err)
	}
	if n := len(records); n > limit || n > 1 && stream.IsPageFull(records) {
		records = records[:n-1] // the last only shows that there are more
		next = strconv.FormatUint(records[len(records)-1].Seq, 10)
	}
	return decodeAll(records), next, nil
}

// Replay gives dead letters back to their group, behind its backlog and with all attempts ahead of them.
func (b *Bus) Replay(group string, which client.Selection) (client.Selected, error) {
	n, missing, err := b.takeDead(group, which, func(letters []*message.Message) error {
		now := time.Now()
		for _, m := range letters {
			m.Attempts, m.Error, m.Due = 0, "", now
		}
		return b.moveAll(letters)
	})
	return client.Selected{Replayed: &n, Missing: missing}, err
}

// Discard drops dead letters.
func (b *Bus) Discard(group string, which client.Selection) (client.Selected, error) {
	n, missing, err := b.takeDead(group, which, func([]*message.Message) error { return nil })
	return client.Selected{Discarded: &n, Missing: missing}, err
}

// takeDead drops letters once they have been used. It leaves those that die meanwhile.
func (b *Bus) takeDead(group string, which client.Selection, use func([]*message.Message) error) (n int, missing []string, err error) {
	if _, err := b.group(group); err != nil {
		return 0, nil, err
	}
	if which.IDs != nil && (len(which.IDs) == 0 || len(which.IDs) > client.MaxBatch) {
		return 0, nil, errors.New("ids: list from 1 to 1000, or leave ids out for all")
	}
	b.dead.taking.Lock()
	defer b.dead.taking.Unlock()
	if which.IDs == nil {
		n, err = b.dead.takeAll(b.duty.Taking, stream.Word(group), use)
	} else {
		n, missing, err = b.dead.takeSome(b.duty.Taking, stream.Word(group), which.IDs, use)
	}
	if err != nil {
		return n, nil, problem.Unavailable(fmt.Errorf("stopped after %d dead letters: %w", n, err))
	}
	return n, missing, nil
}

func (d *morgue) takeAll(ctx context.Context, subject string, use func([]*message.Message) error) (n int, err error) {
	for total := d.journal.Count(subject); n < total; {
		records, err := d.journal.Oldest(subject, 0, min(total-n, moveAtOnce))
		if err = cmp.Or(err, ctx.Err()); err != nil || len(records) == 0 {
			return n, err
		}
		if err := use(decodeAll(records)); err != nil {
			return n, err
		}
		if err := d.journal.Shift(records); err != nil {
			return n, err
		}
		n += len(records)
	}
	return n, nil
}

func (d *morgue) takeSome(ctx context.Context, subject string, ids []string, use func([]*message.Message) error) (n int, missing []string, err error) {
	wanted := map[string]bool{}
	for _, id := range ids {
		wanted[id] = true
	}
	for r, err := range d.journal.Read(0, d.journal.Last(), subject).All() {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return n, nil, err
		}
		m := message.DecodeOne(r.Data)
		if !wanted[m.ID] {
			continue
		}
		if err := use([]*message.Message{m}); err != nil {
			return n, nil, err
		}
		if err := d.journal.Delete(r); err != nil {
			return n, nil, err
		}
		n++
		delete(wanted, m.ID)
		if len(wanted) == 0 {
			break
		}
	}
	return n, slices.DeleteFunc(ids, func(id string) bool { return !wanted[id] }), nil
}
