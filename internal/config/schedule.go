package config

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // for hosts that have no zones of their own

	cron "github.com/netresearch/go-cron"
)

// A Schedule makes a job at each of its ticks.
type Schedule struct {
	Cron     Cron          `yaml:"cron"`                    // five fields, or a name such as @daily
	Timezone Zone          `yaml:"timezone"`                // an IANA name, such as Europe/Berlin
	Every    time.Duration `yaml:"every"`                   // an interval, in place of cron
	Queue    string        `yaml:"queue" schema:"required"` // where the jobs go
	Payload  JSON          `yaml:"payload"`                 // of each job
	Priority int           `yaml:"priority"`                // from 0 to 9, the higher first
}

func (s *Schedule) setDefaults() {
	s.Timezone, s.Payload, s.Priority = Zone{time.UTC}, "null", DefaultPriority
}

func (s *Schedule) check(r *report, path string, c *Config) {
	r.requireOne(path, "cron", "every")
	if r.has(path + ".every") {
		r.require(s.Every >= 10*time.Millisecond, path+".every", "must be at least 10ms")
		r.refuse(path, "needs cron", "timezone")
	}
	requireNamed(r, path+".queue", "queue", s.Queue, c.Queues)
	r.require(Size(len(s.Payload)) <= MaxMessage, path+".payload", "is larger than %s", MaxMessage)
	checkPriority(r, path, s.Priority)
}

// Rule returns what decides the ticks, as text.
func (s *Schedule) Rule() string { return fmt.Sprint(s.Cron.text, " ", s.Timezone, " ", s.Every) }

// Next returns the first tick after a time.
func (s *Schedule) Next(after time.Time) time.Time {
	const allHours = 1<<24 - 1
	if s.Every > 0 {
		return time.Unix(0, 0).Add(after.Sub(time.Unix(0, 0)).Truncate(s.Every) + s.Every)
	}
	spec := *s.Cron.spec
	spec.Location = s.Timezone.Location
	if spec.Hour&allHours == allHours {
		return spec.Next(after)
	}
	// Times of day are counted on a clock that never changes, so that each comes once.
	spec.Location = time.UTC
	for wall := s.Timezone.wall(after); ; {
		wall = spec.Next(wall)
		if tick := s.Timezone.first(wall); tick.After(after) || wall.IsZero() {
			return tick
		}
	}
}

// A Cron is the times that a crontab's line stands for.
type Cron struct {
	text string
	spec *cron.SpecSchedule
}

var cronParser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom).WithMaxSearchYears(10)

// UnmarshalText reads five fields, or a name such as @daily.
func (c *Cron) UnmarshalText(text []byte) error {
	c.text = strings.ToLower(strings.TrimSpace(string(text)))
	parsed, err := cronParser.Parse(c.text)
	switch c.spec, _ = parsed.(*cron.SpecSchedule); {
	case strings.Contains(c.text, "tz="):
		return fmt.Errorf("%q names a time zone; give that as timezone", text)
	case err != nil:
		return fmt.Errorf(`%q is not a schedule (%w); write minute, hour, day, month and weekday, as in "0 3 * * *"`, text, err)
	case c.spec == nil:
		return fmt.Errorf("%q is not five fields; for an interval, write every: 10s", text)
	case c.spec.Next(time.Now()).IsZero():
		return fmt.Errorf("%q never comes", text)
	}
	return nil
}

// A Zone is a time zone.
type Zone struct{ *time.Location }

// UnmarshalText reads a zone's IANA name.
func (z *Zone) UnmarshalText(text []byte) (err error) {
	if z.Location, err = time.LoadLocation(string(text)); err != nil {
		return fmt.Errorf("%q is not a time zone; write one such as Europe/Berlin or UTC", text)
	}
	return nil
}

// wall returns what the zone's clocks show at a time, as if that were in UTC.
func (z Zone) wall(t time.Time) time.Time {
	_, offset := t.In(z.Location).Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// first returns when the zone's clocks first show this or later.
func (z Zone) first(wall time.Time) time.Time {
	for t := wall.Add(-24 * time.Hour).In(z.Location); ; {
		_, end := t.ZoneBounds()
		t = t.Add(max(0, wall.Sub(z.wall(t))))
		if end.IsZero() || t.Before(end) {
			return t
		}
		t = end
	}
}
