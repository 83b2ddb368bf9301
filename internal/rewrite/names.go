package rewrite

import (
	"strings"

	"github.com/weirproxy/weir/internal/config"
)

// A glob stands for fields' names, in any letter case.
type glob struct {
	prefix, suffix string
	wild           bool
}

func globs(texts ...config.Glob) (all []glob) {
	for _, text := range texts {
		prefix, suffix, wild := strings.Cut(string(text), "*")
		all = append(all, glob{prefix, suffix, wild})
	}
	return all
}

func (g glob) fits(name string) bool {
	if !g.wild {
		return sameName(g.prefix, name)
	}
	return len(name) >= len(g.prefix)+len(g.suffix) && sameName(g.prefix, name[:len(g.prefix)]) && sameName(g.suffix, name[len(name)-len(g.suffix):])
}

// sameName takes an underscore for a hyphen, as origins that use CGI's names do.
func sameName(a, b string) bool {
	return len(a) == len(b) && strings.EqualFold(strings.ReplaceAll(a, "_", "-"), strings.ReplaceAll(b, "_", "-"))
}
