package config

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/storetest"
)

// filesUnder returns the content of those with one extension, by their names in the repository.
func filesUnder(t *testing.T, extension string, roots ...string) map[string][]byte {
	files, repository := map[string][]byte{}, os.DirFS("../..")
	for _, root := range roots {
		err := fs.WalkDir(repository, root, func(name string, _ fs.DirEntry, err error) error {
			if err == nil && filepath.Ext(name) == extension {
				files[name], err = fs.ReadFile(repository, name)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return files
}

// shownConfigurations are all that users are given to copy.
func shownConfigurations(t *testing.T) map[string][]byte {
	all := filesUnder(t, ".yaml", "examples", "internal/cli")
	for page, text := range filesUnder(t, ".md", "README.md", "docs", "examples") {
		for i, block := range regexp.MustCompile("(?s)```ya?ml\n(.*?)```").FindAllSubmatch(text, -1) {
			all[fmt.Sprint(page, ", block ", i+1)] = block[1]
		}
	}
	return all
}

// The files that a configuration names are the user's to supply, so this makes each *.pem and *.key.
func TestShownConfigurationsPassWeirCheck(t *testing.T) {
	all, pair := shownConfigurations(t), storetest.NewCertificate(t)
	t.Chdir(t.TempDir())
	for name, text := range all {
		for _, file := range regexp.MustCompile(`[\w-]+\.(pem|key)\b`).FindAllSubmatch(text, -1) {
			_ = os.Symlink(map[string]string{"pem": pair.CertFile, "key": pair.KeyFile}[string(file[1])], string(file[0])) // or it is there
		}
		if err := os.WriteFile(DefaultFile, text, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := (Source{File: DefaultFile}).Load(); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// eachKey visits every key that a file can have, with its field's type.
func eachKey(kind reflect.Type, visit func(key string, kind reflect.Type)) {
	for kind.Kind() == reflect.Pointer || kind.Kind() == reflect.Map || kind.Kind() == reflect.Slice {
		kind = kind.Elem()
	}
	for key, i := range keysOf(kind) {
		visit(key, kind.FieldByIndex(i).Type)
		eachKey(kind.FieldByIndex(i).Type, visit)
	}
}

func TestTheManualDescribesEveryKey(t *testing.T) {
	described := map[string]bool{}
	for _, text := range filesUnder(t, ".md", "docs") {
		for _, cell := range regexp.MustCompile("(?m)^\\| [^|`]*`[^|]*`").FindAll(text, -1) {
			for _, key := range regexp.MustCompile(`\w+`).FindAll(cell, -1) {
				described[string(key)] = true
			}
		}
	}
	eachKey(reflect.TypeFor[Config](), func(key string, _ reflect.Type) {
		if !described[key] {
			t.Errorf("no table in docs describes %s", key)
		}
	})
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages := filesUnder(t, ".md", "README.md", "docs", "examples")
	anchors := map[string]bool{}
	for page, text := range pages {
		for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllSubmatch(text, -1) {
			words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(string(heading[1]), "")
			anchors[page+"#"+strings.ToLower(strings.ReplaceAll(words, " ", "-"))] = true
		}
	}
	for page, text := range pages {
		for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(#[\w-]+)?\)`).FindAllStringSubmatch(string(text), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat("../../" + target); err != nil || link[2] != "" && !anchors[target+link[2]] {
				t.Errorf("%s: %s%s is not there", page, link[1], link[2])
			}
		}
	}
}
