package demo

import (
	"crypto/rand"
	"embed"
	"html/template"
	"net/http"
)

//go:embed panel.html panel.css
var panelFiles embed.FS

// servePanel serves the page with the buttons. No other site can press them, since none can guess its path.
func (d *demo) servePanel() (*server, error) {
	pages, err := template.ParseFS(panelFiles, "panel.html")
	if err != nil {
		return nil, err
	}
	home, mux := "/"+rand.Text()+"/", http.NewServeMux()
	page := func(name string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			_ = pages.ExecuteTemplate(w, name, view{ // the browser has left
				State: d.state(), Figures: *d.figures.Load(), Services: serviceNames,
				Dashboard: d.gateway.dashboard(), Shop: d.gateway.url, Configuration: d.gateway.text,
			})
		}
	}
	mux.Handle("GET "+home+"{$}", page("panel"))
	mux.Handle("GET "+home+"figures", page("figures"))
	mux.Handle("GET "+home+"panel.css", http.StripPrefix(home, http.FileServerFS(panelFiles)))
	mux.HandleFunc("POST "+home+"{$}", func(w http.ResponseWriter, r *http.Request) {
		if _, err := d.do(r.Context(), r.PostFormValue("command")); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.WriteHeader(http.StatusNoContent) // the browser stays on the page
	})
	guarded := http.NewCrossOriginProtection().Handler(mux)
	panel, err := serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; frame-src 'self'; form-action 'self'; frame-ancestors 'self'")
		w.Header().Set("Referrer-Policy", "same-origin")
		guarded.ServeHTTP(w, r)
	}))
	if err == nil {
		panel.url += home
	}
	return panel, err
}

// A view is what the panel's templates show.
type view struct {
	State                          string
	Figures                        []figure
	Services                       []string
	Dashboard, Shop, Configuration string
}
