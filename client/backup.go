package client

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"time"
)

// Holdings count what a node or a backup holds.
type Holdings struct {
	Groups int `json:"groups"`
	Queues int `json:"queues"`
	// Messages are those in backlogs. A backup has each once, however many groups wait for it.
	Messages int `json:"messages"`
	// Delayed are delayed messages, and retries that wait on disk.
	Delayed     int `json:"delayed"`
	DeadLetters int `json:"dead_letters"`
	// Keys are publishers' idempotency keys, and Acked the ids that groups with QoS 2 have finished.
	Keys      int `json:"keys"`
	Acked     int `json:"acked"`
	OpenJobs  int `json:"open_jobs"`
	EndedJobs int `json:"ended_jobs"`
	Schedules int `json:"schedules"`
	Switches  int `json:"switches"`
	Additions int `json:"filter_additions"`
}

// A Backup describes a backup's file.
type Backup struct {
	ID      string    `json:"id"`
	Format  int       `json:"format"`
	Created time.Time `json:"created"`
	// WithoutBacklogs says that the groups' backlogs were in a broker, and are not in the file.
	WithoutBacklogs bool `json:"without_backlogs"`
	Holdings
}

// Restored is what has become of a backup.
type Restored struct {
	Backup
	// Earlier is the part of it that an earlier call had restored, and this one has passed over.
	Earlier Holdings `json:"earlier,omitzero"`
	// KnownJobs were skipped, since the node has jobs with their ids.
	KnownJobs int `json:"known_jobs"`
	// Detached names those that keep their backlog and deliver none of it, each as "group NAME" or "queue NAME".
	Detached []string `json:"detached,omitempty"`
}

// Backup begins a backup of all that the node stores, and returns its file, which the caller closes. If the backup
// fails midway, so does a read.
func (c *Client) Backup(ctx context.Context) (io.ReadCloser, error) {
	resp, err := c.do(ctx, http.MethodGet, "/v1/backup", nil)
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}

// Restore adds a backup to the node, which checks the whole file before it changes anything. Unless merge is set, a node
// that holds messages refuses with 409. After an interruption, the same call goes on from where that was.
func (c *Client) Restore(ctx context.Context, file io.Reader, merge bool) (Restored, error) {
	return call[Restored](ctx, c, http.MethodPost, "/v1/restore?merge="+strconv.FormatBool(merge), streamed{file})
}

// A streamed body is sent as it is read. It has no Close, so it outlives a node that cannot be reached.
type streamed struct{ io.Reader }
