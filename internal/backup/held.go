package backup

import (
	"errors"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/bus/jetstream"
	"github.com/weirproxy/weir/internal/jobs"
	"github.com/weirproxy/weir/internal/stream"
)

// Held counts what a store holds that a change of engine would leave behind, while nothing runs on it: the sum of the
// groups' backlogs, delayed messages, dead letters, jobs, and the groups and queues that the API has made. It changes
// nothing, but for making journals that are missing. Call [stream.Engine.Expect] first.
func Held(store *stream.Engine) (client.Holdings, error) {
	backlog, backlogErr := jetstream.Backlog(store)
	held, busErr := bus.Held(store)
	work, jobsErr := jobs.Held(store)
	held.Messages = backlog
	held.Queues = work.Queues
	held.OpenJobs = work.OpenJobs
	held.EndedJobs = work.EndedJobs
	return held, errors.Join(backlogErr, busErr, jobsErr)
}
