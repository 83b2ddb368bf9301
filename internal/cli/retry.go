package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/urfave/cli/v3"

	"github.com/weirproxy/weir/client"
)

// retryFailed retries a queue's failed jobs, the oldest first. It lists them all beforehand, so that one that fails again
// is not met twice.
func retryFailed(ctx context.Context, c *client.Client, cmd *cli.Command) error {
	var done atomic.Int64
	retried := func() string { return count(int(done.Load()), "job") }
	stop := showProgress(func(context.Context) string { return "retrying: " + retried() })
	defer stop()
	ids, err := failedJobs(ctx, c, cmd.String("queue"))
	if err != nil {
		return err
	}
	for _, id := range slices.Backward(ids) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		_, err := c.Retry(ctx, id)
		cancel()
		switch refusal, ok := errors.AsType[*client.Error](err); {
		case err == nil:
			done.Add(1)
		case ok && refusal.Status == http.StatusNotFound: // its record has been removed meanwhile
		default:
			return fmt.Errorf("stopped after %s, at job %s: %w", retried(), id, err)
		}
	}
	stop()
	return present(cmd, map[string]int64{"retried": done.Load()}, func(map[string]int64) { fmt.Println("retried", retried()) })
}

func failedJobs(ctx context.Context, c *client.Client, queue string) (ids []string, err error) {
	for filter := (client.JobFilter{Queue: queue, State: client.Failed}); ; {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		page, err := c.Jobs(ctx, filter)
		cancel()
		if err != nil {
			return nil, err
		}
		for _, job := range page.Jobs {
			ids = append(ids, job.ID)
		}
		filter.Cursor = page.Cursor
		if page.Cursor == "" {
			return ids, nil
		}
	}
}
