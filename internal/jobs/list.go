package jobs

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/problem"
)

// pageBytes bounds a listing beyond its first job.
const pageBytes = 4 << 20

// List returns up to limit jobs, the newest first, and a cursor to go on from if there are more.
func (j *Jobs) List(f client.JobFilter) (client.Jobs, error) {
	wanted := slices.Index(stateNames[:], f.State) // negative for any state
	before := int64(math.MaxInt64)
	if wanted < 0 && f.State != "" {
		return client.Jobs{}, fmt.Errorf("state: must be one of %s", stateNames)
	}
	if f.Cursor != "" {
		var err error
		if before, err = strconv.ParseInt(f.Cursor, 36, 64); err != nil {
			return client.Jobs{}, errors.New("cursor: give that of the page before")
		}
	}
	page := client.Jobs{Jobs: []client.Job{}}
	ids, last, err := j.newest(f.Queue, wanted, before, f.Limit)
	if err != nil {
		return page, err
	}
	jobs, err := j.load(toShow, ids...)
	if err != nil {
		return page, problem.Unavailable(err)
	}
	for _, job := range jobs {
		if job != nil && (wanted < 0 || job.state == state(wanted)) { // it may have moved on
			page.Jobs = append(page.Jobs, job.View())
		}
	}
	if last != 0 {
		page.Cursor = strconv.FormatInt(last, 36)
	}
	return page, nil
}

// newest returns a page of ids, and the last one's creation if there are more.
func (j *Jobs) newest(queue string, wanted int, before int64, limit int) (ids []ID, last int64, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	lanes := j.lanes
	if n, known := j.named[queue]; known {
		lanes = lanes[n : n+1]
	} else if queue != "" {
		return nil, 0, queueKind.Unknown(queue)
	}
	var found []mark
	for _, l := range lanes {
		for s, all := range l.byState {
			if wanted >= 0 && s != wanted || all.Len() == 0 {
				continue
			}
			best := len(found)
			all.DescendLessOrEqual(mark{before - 1, math.MaxUint32}, func(m mark) bool {
				found = append(found, m)
				// It goes on while it has less than a page from here, and may still beat the page so far.
				return len(found) <= best+limit && (best <= limit || m.rank > found[limit].rank)
			})
			slices.SortFunc(found, func(a, b mark) int { return cmp.Compare(b.rank, a.rank) })
			found = found[:min(len(found), limit+1)]
		}
	}
	size := 0
	for i, m := range found {
		if i == limit || size > pageBytes {
			return ids, found[i-1].rank, nil
		}
		ids = append(ids, j.at(m.slot).id)
		size += int(j.at(m.slot).stored.size)
	}
	return ids, 0, nil
}
