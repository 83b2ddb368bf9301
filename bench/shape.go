package main

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
)

// A shape is the part of a setup in which the load on a gateway differs from the plain one.
type shape struct {
	Body    int    // In bytes.
	Passed  bool   // The route has no cache.
	Browser bool   // Requests have a browser's header.
	Routes  int    // Requests are spread over them.
	Clients int    // Connections.
	Keys    int    // Are drawn at random, in place of a cycle through urls.
	Missing bool   // Most keys are not in the cache. Without Keys, each is new.
	Logged  bool   // To a file.
	Purging bool   // Other tags, all the time.
	Sample  string // Of the traces.
	Cores   int    // Shared with the load, if there are two.
}

const kb, mb = 1 << 10, 1 << 20

func (s shape) words() (l labelList) {
	l.addIf(s.Body >= mb, fmt.Sprint(s.Body/mb, " MB"))
	l.addIf(s.Body >= kb && s.Body < mb, fmt.Sprint(s.Body/kb, " KB"))
	l.addIf(s.Body > 0 && s.Body < kb, fmt.Sprint(s.Body, " B"))
	l.addIf(s.Passed, "passed through")
	l.addIf(s.Browser, "a browser's header")
	l.addIf(s.Routes > 0, counted(s.Routes, "route"))
	l.addIf(s.Clients > 0, counted(s.Clients, "connection"))
	l.addIf(s.Keys > 0, counted(s.Keys, "key"))
	l.addIf(s.Missing, "misses with eviction")
	l.addIf(s.Logged, "access log")
	l.addIf(s.Purging, "a storm of purges")
	l.addIf(s.Sample != "", "tracing "+s.Sample)
	l.addIf(s.Cores > 0, counted(s.Cores, "core"))
	return l
}

func (s shape) clients() int { return cmp.Or(s.Clients, connections) }

// Threads is how many the server should serve on.
func (s shape) Threads() int { return cmp.Or(s.Cores, 1) }

// Large says that the peers' settings for large bodies pay.
func (s shape) Large() bool { return s.Body >= 100*kb }

// RouteNumbers count from 1.
func (s shape) RouteNumbers() []int {
	numbers := make([]int, s.Routes)
	for i := range numbers {
		numbers[i] = i + 1
	}
	return numbers
}

// browserHeader is of 1.2 KB, as Chrome sends to a site that has set a few cookies.
var browserHeader = http.Header{
	"User-Agent":                {"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"},
	"Accept":                    {"text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8"},
	"Accept-Language":           {"en-GB,en-US;q=0.9,en;q=0.8,de;q=0.7"},
	"Cookie":                    {"_ga=GA1.1.1289634512.1767225600; region=eu; consent=" + string(slices.Repeat([]byte("a1B2c3D4"), 70))},
	"Referer":                   {"https://shop.example/search?q=folding+garden+chair&sort=price"},
	"Priority":                  {"u=0, i"},
	"Sec-Ch-Ua":                 {`"Chromium";v="140", "Not=A?Brand";v="24", "Google Chrome";v="140"`},
	"Sec-Ch-Ua-Mobile":          {"?0"},
	"Sec-Ch-Ua-Platform":        {`"Linux"`},
	"Sec-Fetch-Dest":            {"document"},
	"Sec-Fetch-Mode":            {"navigate"},
	"Sec-Fetch-Site":            {"same-origin"},
	"Sec-Fetch-User":            {"?1"},
	"Upgrade-Insecure-Requests": {"1"},
}
