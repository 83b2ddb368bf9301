// Package dashboard serves the pages from which operators watch and steer a node.
package dashboard

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed static
var static embed.FS

// Handler serves the page at / and its files under /assets/. They hold no data, and so need no token.
func Handler() http.Handler {
	files, _ := fs.Sub(static, "static") // the name is valid
	return http.FileServerFS(files)
}
