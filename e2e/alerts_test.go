package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/natstest"
	"github.com/weirproxy/weir/internal/storetest"
)

// outputOf runs a program in a folder, and fails the test if it fails.
func outputOf(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	needProgram(t, "promtool")
	t.Parallel()
	outputOf(t, "../packaging/prometheus", "promtool", "check", "rules", "--lint-fatal", "alerts.yaml")
	outputOf(t, "../packaging/prometheus", "promtool", "test", "rules", "alerts_test.yaml")
}

func TestAlertsNameOnlyWhatWeirExports(t *testing.T) {
	t.Parallel()
	backend := startServer(t, func(http.ResponseWriter, *http.Request) {})
	w := startWeir(t, `
bus: {nats: %[2]q}
upstreams: {app: {servers: [%[1]q]}}
stores: {shared: {redis: ["127.0.0.1:%[3]s"]}}
filters: {skus: {source: %[1]q}}
routes: {all: {match: /, upstream: app}}
groups: {mail: {topics: [user.registered]}}
queues: {reports: {}}
schedules: {nightly: {cron: "0 3 * * *", queue: reports}}
`, backend, natstest.Start(t).URL(), storetest.FreePort())
	fetchText(t, "GET", w.url("/"), "")
	rules, err := os.ReadFile("../packaging/prometheus/alerts.yaml")
	must(t, err)
	// A match is a metric's name, perhaps with a label and the values that are picked.
	wanted := regexp.MustCompile(`(weir_\w+)(?:\{(\w+)=~?"([\w|]+)")?`).FindAllStringSubmatch(string(rules), -1)
	if len(wanted) < strings.Count(string(rules), "- alert:") {
		t.Fatalf("only %d metrics are found in the rules", len(wanted))
	}
	var missing []string
	if !eventually(func() bool {
		page, _ := w.call(http.MethodGet, "/metrics", "")
		missing = nil
		for _, m := range wanted {
			for value := range strings.SplitSeq(m[3], "|") {
				if !matches(`(?m)^`+m[1]+`[{ ]`, page) || value != "" && !matches(m[1]+`\{.*\b`+m[2]+`="`+value+`"`, page) {
					missing = append(missing, m[1]+" "+value)
				}
			}
		}
		return missing == nil
	}) {
		t.Errorf("weir does not export %q", slices.Compact(missing))
	}
}
