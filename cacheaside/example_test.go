package cacheaside_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"invalidator/cacheaside"
)

// connect returns a client of the examples' Redis, emptied.
func connect() *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: standalone.Addr, DB: 1})
	client.FlushDB(context.Background())
	return client
}

func Example() {
	ctx, client := context.Background(), connect()
	defer client.Close()
	c := cacheaside.New(client, cacheaside.Options{TTL: time.Hour})
	defer c.Close()

	price := "4.90"
	show := func() {
		value, err := c.Get(ctx, "price:7", func(context.Context) ([]byte, error) {
			fmt.Println("SELECT")
			return []byte(price), nil
		})
		fmt.Println(string(value), err)
	}
	show()
	show()
	price = "5.20"
	client.Unlink(ctx, "price:7") // the daemon's part
	show()
	// Output:
	// SELECT
	// 4.90 <nil>
	// 4.90 <nil>
	// SELECT
	// 5.20 <nil>
}

func ExampleCache_GetMany() {
	client := connect()
	defer client.Close()
	c := cacheaside.New(client, cacheaside.Options{})
	defer c.Close()

	names, err := c.GetMany(context.Background(), []string{"name:1", "name:404"},
		func(_ context.Context, missing []string) (map[string][]byte, error) {
			return map[string][]byte{"name:1": []byte("Kettle")}, nil // name:404 has no row
		})
	fmt.Printf("%s %v\n", names, err)
	// Output: map[name:1:Kettle] <nil>
}

func ExampleJSON() {
	client := connect()
	defer client.Close()
	c := cacheaside.New(client, cacheaside.Options{})
	defer c.Close()

	type product struct{ Name string }
	products := cacheaside.JSON[product](c)
	p, err := products.Get(context.Background(), "product:1", func(context.Context) (product, error) {
		return product{Name: "Kettle"}, nil
	})
	fmt.Println(p.Name, err)
	// Output: Kettle <nil>
}

func ExampleCache_Warm() {
	ctx, client := context.Background(), connect()
	defer client.Close()
	c := cacheaside.New(client, cacheaside.Options{})
	defer c.Close()

	err := c.Warm(ctx, cacheaside.Warming{
		Keys: func(context.Context) ([]string, error) { return append(c.Hottest(1000), "page:home"), nil },
		Load: func(context.Context, []string) (map[string][]byte, error) {
			return map[string][]byte{"page:home": []byte("Welcome")}, nil
		},
		Rate: 500,
	})
	fmt.Println(client.Exists(ctx, "page:home").Val(), err)
	// Output: 1 <nil>
}

func ExampleOptions() {
	client := connect()
	defer client.Close()
	c := cacheaside.New(client, cacheaside.Options{
		// The rule has filter: {name: products, value: "{id}", capacity: 1000000}.
		Filter: func(key string) (name, value string) {
			if id, ok := strings.CutPrefix(key, "product:"); ok {
				return "products", id
			}
			return "", ""
		},
		// The rule has the key {publish: evict, message: "product:{id}"}.
		LocalChannel: "evict",
		Fallback: func(key string, _ error) ([]byte, bool) {
			return []byte("[]"), key == "recommendations"
		},
	})
	defer c.Close()

	value, err := c.Get(context.Background(), "recommendations", func(context.Context) ([]byte, error) {
		return nil, errors.New("the database is down")
	})
	fmt.Println(string(value), err)
	// Output: [] <nil>
}
