package comments

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	gotypes "go/types"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write comments.json")

func TestTheCopyIsCurrent(t *testing.T) {
	all := read(t, "../../client", "json")
	maps.Copy(all, read(t, "../config", "yaml"))
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	if err := encoder.Encode(all); err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile("comments.json", text.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if !bytes.Equal(text.Bytes(), copied) {
		t.Error("comments.json is behind the source; run make generate")
	}
}

// read returns the types that have string constants, or fields with this tag.
func read(t *testing.T, dir, tag string) map[string]Type {
	names, _ := filepath.Glob(dir + "/*.go")
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range names {
		file, err := parser.ParseFile(positions, name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	pkg, err := doc.NewFromFiles(positions, files, dir)
	if err != nil {
		t.Fatal(err)
	}
	var links []string // to constants, each with its value
	for _, group := range pkg.Consts {
		for _, spec := range group.Decl.Specs {
			if c := spec.(*ast.ValueSpec); len(c.Values) == 1 {
				links = append(links, "["+c.Names[0].Name+"]", gotypes.ExprString(c.Values[0]))
			}
		}
	}
	all := map[string]Type{}
	for _, declared := range pkg.Types {
		found := Type{Values: stringsOf(declared.Consts)}
		keys := map[string]string{}
		if fields, ok := declared.Decl.Specs[0].(*ast.TypeSpec).Type.(*ast.StructType); ok {
			found.Fields = describeFields(fields.Fields.List, tag, keys)
		}
		if len(keys)+len(found.Values) > 0 {
			delete(keys, declared.Name)
			found.Doc = reword(strings.NewReplacer(links...).Replace(declared.Doc), keys)
			all[pkg.Name+"."+declared.Name] = found
		}
	}
	return all
}

func stringsOf(constants []*doc.Value) (values []string) {
	for _, group := range constants {
		ast.Inspect(group.Decl, func(n ast.Node) bool {
			if literal, ok := n.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				values = append(values, strings.Trim(literal.Value, `"`))
			}
			return true
		})
	}
	return values
}

// describeFields also fills in their keys. A field with no comment shares the last one that names it.
func describeFields(fields []*ast.Field, tag string, keys map[string]string) map[string]string {
	texts, last := map[string]string{}, ""
	for _, field := range fields {
		if field.Tag == nil || len(field.Names) == 0 {
			continue
		}
		name := field.Names[0].Name
		keys[name], _, _ = strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get(tag), ",")
		if own := cmp.Or(field.Comment.Text(), field.Doc.Text()); own != "" {
			texts[name], last = own, own
		} else if slices.Contains(word.FindAllString(last, -1), name) {
			texts[name] = last
		}
	}
	for name, text := range texts {
		texts[name] = reword(text, keys)
	}
	return texts
}

var word = regexp.MustCompile(`\w+`)

// reword puts a comment in the terms of those who write JSON or YAML.
func reword(comment string, keys map[string]string) string {
	text := word.ReplaceAllStringFunc(strings.Join(strings.Fields(comment), " "), func(w string) string {
		if key := keys[w]; key != "" && (w != strings.ToUpper(w) || strings.HasPrefix(comment, w)) { // TLS is a word too
			return "`" + key + "`"
		}
		return cmp.Or(map[string]string{"nil": "absent", "Nil": "Absent"}[w], w)
	})
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + strings.TrimSuffix(text[1:], ".") + "."
}
