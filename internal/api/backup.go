package api

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/weirproxy/weir/internal/exchange"
)

// backUp streams a backup. One that fails midway leaves the response unfinished.
func (a *API) backUp(c *call) error {
	file, err := a.node.Site().BackUp(c.bus, c.jobs)
	if err != nil {
		return err
	}
	c.send(http.StatusOK, "application/octet-stream", c.buffer)
	c.resp.Body = exchange.Body{Stream: download{file}, Length: exchange.Unknown}
	return nil
}

type download struct{ io.ReadCloser }

func (download) Trailer() exchange.Header { return nil }
func (download) Watch(exchange.Client)    {}

func (a *API) restore(c *call) error {
	merge, err := strconv.ParseBool(cmp.Or(c.query().Get("merge"), "false"))
	if err != nil {
		return errors.New("merge: write true or false")
	}
	return c.reply(a.node.Site().Restore(c.bus, c.jobs, c.Client, c.Body.AsStream(), merge))
}
