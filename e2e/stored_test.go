package e2e

import (
	"archive/zip"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/weirproxy/weir/client"
)

// The archive is a data folder as format 1 was first written. It must never be made again.
func TestADataFolderOfFormat1Opens(t *testing.T) {
	t.Parallel()
	archive, err := zip.OpenReader("testdata/format1.zip")
	must(t, err)
	defer archive.Close()
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "weir-data"), archive))
	const config = "bus: {history: 15000d}\ngroups: {g: {topics: [t]}, late: {topics: [late]}}\nqueues: {q: {}}"
	must(t, os.WriteFile(filepath.Join(dir, "weir.yaml"), []byte(config), 0o600))
	u := &busUser{weir: startIn(t, dir, anyPorts...), t: t}

	if m := u.gets("g", "1 4"); m[0].Attempt != 2 || m[1].Key != "k4" || m[1].Headers["X-N"] != "4" {
		t.Errorf("the messages are %+v", m)
	}
	if dead := u.dead("g"); len(dead) != 1 || string(dead[0].Body) != "3" || dead[0].Error != "bad" {
		t.Errorf("the dead letters are %+v", dead)
	}
	u.gets("made", "-1 -2 -3 -4")
	if !eventually(func() bool { return int(u.metric("weir_bus_delayed"))+u.group("late").Backlog == 1 }) {
		t.Error("the delayed message is gone")
	}
	done := ask[client.Job](u, http.StatusOK, "POST /v1/jobs", `{"queue": "q", "payload": 6, "idempotency_key": "k"}`)
	if string(u.reaches(done.ID, "queued running succeeded").Result) != "7" {
		t.Errorf("the job is %+v", done)
	}
	if _, _, reply := u.try("POST /v1/queues/q/pull", `{"max": 5}`); !matches(`^\{"jobs":\[\{"id":"\w+","payload":\{"method":"POST","path":"/orders",.*"Basic YWRh".*"body":\{"sku": 8\}\},"attempt":1,"receipt":"\w+"\}\]`, reply) {
		t.Error(reply)
	}
}
