package demo

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

// serviceNames are also the names of the upstreams in weir.yaml, in its order.
var serviceNames = []string{"item", "price", "stock", "orders"}

// A product's SKU is its place here, from 1.
var productNames = []string{"Kettle", "Toaster", "Blender", "Teapot", "Grinder", "Skillet", "Whisk", "Ladle", "Colander", "Apron"}

const (
	// featured is the product that most visitors come for, and whose price the controls change.
	featured = 1
	// fullShelf is the stock of a product at the start, and again whenever it has sold out.
	fullShelf = 10_000
)

// Cents are a price, written as 49.90.
type cents int64

func (c cents) String() string               { return fmt.Sprintf("%d.%02d", c/100, c%100) }
func (c cents) MarshalJSON() ([]byte, error) { return []byte(c.String()), nil }

type product struct {
	sku         int
	name        string
	price, sold atomic.Int64
}

// A shop is four services over one catalogue.
type shop struct {
	services map[string]*service
	products map[string]*product // by SKU
	orders   atomic.Int64
}

func openShop() (*shop, error) {
	s := &shop{services: map[string]*service{}, products: map[string]*product{}}
	for i, name := range productNames {
		p := &product{sku: i + 1, name: name}
		p.price.Store(int64(4990 - 400*i))
		s.products[strconv.Itoa(p.sku)] = p
	}
	// Reads top out at 160 a second for each service, and orders at 40.
	const query, transaction = 25 * time.Millisecond, 50 * time.Millisecond
	for _, plan := range []struct {
		name, pattern string
		workers       int
		work          time.Duration
		answer        http.HandlerFunc
	}{
		{"item", "GET /item/{sku}", 4, query, s.read("name", func(p *product) any { return p.name })},
		{"price", "GET /price/{sku}", 4, query, s.read("price", func(p *product) any { return cents(p.price.Load()) })},
		{"stock", "GET /stock/{sku}", 4, query, s.read("left", func(p *product) any { return fullShelf - p.sold.Load()%fullShelf })},
		{"orders", "POST /orders", 2, transaction, s.order},
	} {
		started, err := startService(plan.workers, plan.work, plan.pattern, plan.answer)
		if err != nil {
			s.close()
			return nil, err
		}
		s.services[plan.name] = started
	}
	return s, nil
}

func (s *shop) read(member string, value func(*product) any) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if p := s.products[r.PathValue("sku")]; p != nil {
			reply(w, http.StatusOK, map[string]any{"sku": p.sku, member: value(p)})
		} else {
			reply(w, http.StatusNotFound, map[string]any{"error": "there is no such product"})
		}
	}
}

func (s *shop) order(w http.ResponseWriter, r *http.Request) {
	var order struct{ SKU json.Number }
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4096)).Decode(&order)
	p := s.products[order.SKU.String()]
	if err != nil || p == nil {
		reply(w, http.StatusBadRequest, map[string]any{"error": fmt.Sprintf(`an order is {"sku": 1}, up to %d`, len(s.products))})
		return
	}
	p.sold.Add(1)
	reply(w, http.StatusCreated, map[string]any{"order": s.orders.Add(1), "sku": p.sku})
}

func reply(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has left
}

func (s *shop) featured() *product { return s.products[strconv.Itoa(featured)] }

// takeRequests returns how many have reached the services since the last call.
func (s *shop) takeRequests() (n int64) {
	for _, service := range s.services {
		n += service.requests.Swap(0)
	}
	return n
}

func (s *shop) close() {
	for _, service := range s.services {
		service.close()
	}
}
