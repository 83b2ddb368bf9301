package config

import (
	"strings"
	"testing"
	"time"
)

func TestTicksFollowTheClockThroughDaylightSaving(t *testing.T) {
	for _, c := range []struct{ keys, from, want string }{
		{`cron: "30 2 * * *", timezone: Europe/Berlin`, "2027-03-27T00:00", "03-27T01:30 03-28T01:00 03-29T00:30"},
		{`cron: "*/30 2 * * *", timezone: Europe/Berlin`, "2027-03-28T00:00", "03-28T01:00 03-29T00:00"},
		{`cron: "30 2 * * *", timezone: Europe/Berlin`, "2027-10-31T00:00", "10-31T00:30 11-01T01:30"},
		{`cron: "30 2 * * *", timezone: Europe/Berlin`, "2027-10-31T01:10", "11-01T01:30"},
		{`cron: "30 * * * *", timezone: Europe/Berlin`, "2027-10-31T00:00", "10-31T00:30 10-31T01:30 10-31T02:30"},
		{`cron: "@daily", timezone: America/Santiago`, "2027-09-04T05:00", "09-05T04:00 09-06T03:00"},
		{`cron: "0 3 * * *", timezone: Asia/Shanghai`, "2027-01-01T00:00", "01-01T19:00"},
		{`cron: "0 0 13 * FRI"`, "2027-01-07T00:00", "01-08T00:00 01-13T00:00 01-15T00:00"},
		{`cron: "0 0 * * 7"`, "2027-01-01T00:00", "01-03T00:00"},
		{`every: 6h`, "2027-01-01T05:00", "01-01T06:00 01-01T12:00"},
	} {
		cfg, err := Parse("f", []byte("queues: {q: {}}\nschedules: {s: {queue: q, "+c.keys+"}}"))
		if err != nil {
			t.Fatal(err)
		}
		tick, _ := time.Parse("2006-01-02T15:04", c.from)
		var got []string
		for range strings.FieldsSeq(c.want) {
			tick = cfg.Schedules["s"].Next(tick)
			got = append(got, tick.UTC().Format("01-02T15:04"))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %s, want %s", c.keys, got, c.want)
		}
	}
}

func TestFaultsOfQueuesAndSchedulesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		`schedules: {s: {queue: q, cron: "0 0 30 2 *"}}`:                     "never comes",
		`schedules: {s: {queue: q, cron: "0 3 * *"}}`:                        "is not a schedule",
		`schedules: {s: {queue: q, cron: "@every 1h"}}`:                      "write every",
		`schedules: {s: {queue: q, cron: "@daily", timezone: Berlin}}`:       "is not a time zone",
		`schedules: {s: {queue: q, every: 1h, timezone: UTC}}`:               "needs cron",
		`schedules: {s: {queue: q}}`:                                         "needs one of cron, every",
		`schedules: {s: {queue: r, every: 1h}}`:                              "no queue is named r",
		`routes: {r: {match: POST /, queue: r}}`:                             "no queue is named r",
		`routes: {r: {match: GET /, queue: q}}`:                              "must change nothing",
		`routes: {r: {match: POST /, queue: q, job: {priority: 10}}}`:        "from 0 to 9",
		`routes: {r: {match: POST /, queue: q, job: {key: "{jwt.sub}"}}}`:    "needs auth.jwt",
		`routes: {r: {match: POST /, publish: t, job: {key: "{body.sku}"}}}`: "needs queue",
	} {
		if _, err := Parse("f", []byte("queues: {q: {}}\n"+text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
