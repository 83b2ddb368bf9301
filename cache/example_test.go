package cache_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/cache/redis"
	"github.com/weirproxy/weir/cache/ring"
)

type Product struct {
	Brand string
	Price int
}

func ExampleReadThrough() {
	database := map[string]Product{"42": {"acme", 100}}
	products, err := cache.NewReadThrough(cache.Config[Product]{
		TTL:      time.Minute,
		Jitter:   0.1,
		Negative: 5 * time.Second,
		Tags:     func(_ string, p Product) []string { return []string{"brand:" + p.Brand} },
		Load: func(_ context.Context, key string) (Product, error) {
			fmt.Println("loading", key)
			if p, ok := database[key]; ok {
				return p, nil
			}
			return Product{}, cache.ErrNotFound
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer products.Close()

	ctx := context.Background()
	for range 2 {
		fmt.Println(products.Get(ctx, "42"))
		fmt.Println(products.Get(ctx, "7"))
	}
	database["42"] = Product{"acme", 80}
	products.DeleteTags("brand:acme")
	fmt.Println(products.Get(ctx, "42"))
	// Output:
	// loading 42
	// {acme 100} <nil>
	// loading 7
	// { 0} cache: not found
	// {acme 100} <nil>
	// { 0} cache: not found
	// loading 42
	// {acme 80} <nil>
}

func ExampleReadThrough_GetMany() {
	lengths, err := cache.NewReadThrough(cache.Config[int]{
		TTL: time.Minute,
		LoadMany: func(_ context.Context, keys []string) (map[string]int, error) {
			fmt.Println("loading", keys)
			found := map[string]int{}
			for _, key := range keys {
				found[key] = len(key)
			}
			return found, nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer lengths.Close()

	lengths.Set("one", 1)
	fmt.Println(lengths.GetMany(context.Background(), []string{"one", "two", "three"}))
	// Output:
	// loading [two three]
	// map[one:1 three:5 two:3] <nil>
}

// A store is shared by every process that has it. While it is down, as this one is, reads go on.
func ExampleReadThrough_store() {
	store, err := redis.Open([]ring.Server{{Addr: "unix:/nonexistent/redis.sock"}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	products, err := cache.NewReadThrough(cache.Config[Product]{
		TTL: time.Minute, StaleWhileRefresh: time.Minute, StaleIfError: time.Hour,
		Store: store, Prefix: "products:",
		Load: func(context.Context, string) (Product, error) { return Product{"acme", 100}, nil },
	})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	defer products.Close()

	fmt.Println(products.Get(context.Background(), "42"))
	// Output: {acme 100} <nil>
}
