package client

import (
	"context"
	"net/http"
	"net/url"
)

// Group describes a group.
func (c *Client) Group(ctx context.Context, name string) (Group, error) {
	return call[Group](ctx, c, http.MethodGet, groupPath(name, ""), nil)
}

// PutGroup makes a group or replaces its keys. One that is in the file is refused.
func (c *Client) PutGroup(ctx context.Context, name string, keys GroupKeys) (Group, error) {
	return call[Group](ctx, c, http.MethodPut, groupPath(name, ""), keys)
}

// DeleteGroup drops a group with its backlog and dead letters. One that is in the file begins again, empty.
func (c *Client) DeleteGroup(ctx context.Context, name string) (Group, error) {
	return call[Group](ctx, c, http.MethodDelete, groupPath(name, ""), nil)
}

// PauseGroup stops a group's deliveries. It goes on collecting.
func (c *Client) PauseGroup(ctx context.Context, name string) (Group, error) {
	return call[Group](ctx, c, http.MethodPost, groupPath(name, "/pause"), nil)
}

// ResumeGroup undoes [Client.PauseGroup].
func (c *Client) ResumeGroup(ctx context.Context, name string) (Group, error) {
	return call[Group](ctx, c, http.MethodPost, groupPath(name, "/resume"), nil)
}

func queuePath(queue, rest string) string { return "/v1/queues/" + url.PathEscape(queue) + rest }

// Queues lists all queues.
func (c *Client) Queues(ctx context.Context) (Queues, error) {
	return call[Queues](ctx, c, http.MethodGet, "/v1/queues", nil)
}

// Queue describes a queue.
func (c *Client) Queue(ctx context.Context, name string) (Queue, error) {
	return call[Queue](ctx, c, http.MethodGet, queuePath(name, ""), nil)
}

// PutQueue makes a queue or replaces its keys. One that is in the file is refused.
func (c *Client) PutQueue(ctx context.Context, name string, keys QueueKeys) (Queue, error) {
	return call[Queue](ctx, c, http.MethodPut, queuePath(name, ""), keys)
}

// DeleteQueue drops a queue and cancels its jobs. One that is in the file begins again, empty.
func (c *Client) DeleteQueue(ctx context.Context, name string) (Queue, error) {
	return call[Queue](ctx, c, http.MethodDelete, queuePath(name, ""), nil)
}

// PauseQueue stops a queue's deliveries. It goes on taking jobs.
func (c *Client) PauseQueue(ctx context.Context, name string) (Queue, error) {
	return call[Queue](ctx, c, http.MethodPost, queuePath(name, "/pause"), nil)
}

// ResumeQueue undoes [Client.PauseQueue].
func (c *Client) ResumeQueue(ctx context.Context, name string) (Queue, error) {
	return call[Queue](ctx, c, http.MethodPost, queuePath(name, "/resume"), nil)
}
