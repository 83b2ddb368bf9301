package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// Visitors a second. They come at these rates however long the ones before them wait.
	quietRate, saleRate = 20, 400
	visitorsPerOrder    = 7
	visitorsPatience    = 5 * time.Second
)

// sendVisitors has each visitor do the same at both copies of the shop, until ctx ends.
func (d *demo) sendVisitors(ctx context.Context) {
	var visits sync.WaitGroup
	defer visits.Wait()
	due := time.Now()
	for n := 1; ctx.Err() == nil; n++ {
		sku := featured
		if rand.IntN(2) == 0 {
			sku = 1 + rand.IntN(len(productNames))
		}
		for _, s := range d.sides() {
			visits.Go(func() { s.view(ctx, sku) })
			if n%visitorsPerOrder == 0 {
				visits.Go(func() { s.order(ctx, sku) })
			}
		}
		gap := time.Second / quietRate
		if d.sale.Load() {
			gap = time.Second / saleRate
		}
		// Those that were due while the process was suspended do not all come at once.
		if due = due.Add(gap); time.Since(due) > time.Second/4 {
			due = time.Now()
		}
		time.Sleep(time.Until(due))
	}
}

// A side is one copy of the shop, with its visitors' way to it and what they have seen there.
type side struct {
	*shop
	tally
	browser *http.Client
	gateway string // weir's URL, or empty where visitors call the services themselves
}

func openSide() (*side, error) {
	shop, err := openShop()
	transport := &http.Transport{MaxIdleConnsPerHost: saleRate, IdleConnTimeout: 30 * time.Second, DisableCompression: true}
	return &side{shop: shop, browser: &http.Client{Transport: transport, Timeout: visitorsPatience}}, err
}

// A productPage is what a visitor got.
type productPage struct {
	Item  struct{ Name string }
	Price struct{ Price json.Number }
	Stock struct{ Left int }

	degraded bool
}

func (s *side) view(ctx context.Context, sku int) {
	began := time.Now()
	page, err := s.fetchPage(ctx, sku)
	s.countPage(sku, page, time.Since(began), err)
}

func (s *side) fetchPage(ctx context.Context, sku int) (page productPage, err error) {
	if s.gateway != "" {
		header, err := s.call(ctx, http.MethodGet, fmt.Sprint(s.gateway, "/page/", sku), "", &page)
		page.degraded = header.Get("Weir-Degraded") != ""
		return page, err
	}
	var parts errgroup.Group
	for name, part := range map[string]any{"item": &page.Item, "price": &page.Price, "stock": &page.Stock} {
		parts.Go(func() error {
			_, err := s.call(ctx, http.MethodGet, fmt.Sprint(s.services[name].url, "/", name, "/", sku), "", part)
			return err
		})
	}
	err = parts.Wait()
	return page, err
}

func (s *side) order(ctx context.Context, sku int) {
	url := cmp.Or(s.gateway, s.services["orders"].url) + "/orders"
	_, err := s.call(ctx, http.MethodPost, url, fmt.Sprintf(`{"sku": %d}`, sku), new(struct{}))
	s.countOrder(err)
}

func (s *side) call(ctx context.Context, method, url, body string, into any) (http.Header, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	resp, err := s.browser.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return nil, err
	case resp.StatusCode >= http.StatusMultipleChoices:
		return nil, errors.New(resp.Status)
	}
	return resp.Header, json.Unmarshal(text, into)
}
