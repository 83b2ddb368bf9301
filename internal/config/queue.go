package config

import (
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/template"
)

// JobParams are the parameters in the templates that a job fills in.
var JobParams = []string{"queue", "id", "key"}

// A Queue holds jobs until they are done.
type Queue struct {
	Delivery
	// Timeout is for each attempt, if there is one.
	Timeout time.Duration `yaml:"timeout"`
}

func (q *Queue) check(r *report, path string, c *Config) {
	q.Delivery.check(r, path, c, q.Push != nil)
	r.require(q.Timeout > 0 || !r.has(path+".timeout"), path+".timeout", "must be more than zero")
	if q.Push != nil {
		checkFillable(r, path+".push.path", "job", JobParams, q.Push.Path.Templates())
	}
}

// The priorities of jobs run from zero.
const (
	DefaultPriority = 5
	MaxPriority     = 9
)

// JobRules say what job a route makes of a request.
type JobRules struct {
	// Unique allows one job for each of its values, and Key one at a time.
	Unique   *template.Template `yaml:"unique"`
	Key      *template.Template `yaml:"key"`
	Priority int                `yaml:"priority"` // from 0 to 9, the higher first
	Valid    template.Condition `yaml:"valid"`    // an expression over body and headers, which the request must meet
}

func (j *JobRules) setDefaults() { j.Priority = DefaultPriority }

func (j *JobRules) check(r *report, path string) {
	checkPriority(r, path, j.Priority)
	for key, t := range map[string]*template.Template{".unique": j.Unique, ".key": j.Key} {
		r.require(t == nil || strings.TrimSpace(t.String()) != "", path+key, "has no value")
	}
}

func checkPriority(r *report, path string, priority int) {
	r.require(priority >= 0 && priority <= MaxPriority, path+".priority", "must be from 0 to %d", MaxPriority)
}

func (c *Config) checkQueues(r *report) {
	r.require(len(c.Queues) <= MaxGroups, "queues", "there are at most %d", MaxGroups)
	for name, q := range c.Queues {
		q.check(r, "queues."+name, c)
	}
	for name, s := range c.Schedules {
		s.check(r, "schedules."+name, c)
	}
}
