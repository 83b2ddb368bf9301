package main

import "strconv"

var (
	pageRows    = []row{{subject, setup{}}, {"nginx", setup{Merge: "capture_multi"}}, {"nginx", setup{Merge: "dictionary"}}}
	pageTargets = map[string]float64{"nginx, capture_multi": 4, "nginx, dictionary": 1}
)

func (sc scenario) PartNames() []string {
	names := make([]string, sc.Parts)
	for i := range names {
		names[i] = "p" + strconv.Itoa(i+1)
	}
	return names
}
