package redisstore_test

import (
	"context"
	"fmt"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/redisstore"
)

// A program gives the store to client.Config, and the transport calls Update.
// This example calls it directly, to show two replicas sharing a record.
func ExampleNew() {
	server, err := miniredis.Run() // stands in for your Redis
	if err != nil {
		panic(err)
	}
	defer server.Close()
	rdb := redis.NewClient(&redis.Options{Addr: server.Addr()})
	defer rdb.Close()

	for _, replica := range []string{"one", "two"} {
		store := redisstore.New(rdb, redisstore.Config{Prefix: "billing:"})
		var found string // The function may run again, so print afterwards.
		err := store.Update(context.Background(), "api.example.com", []string{"note"},
			func(_ time.Time, records []quota.Record) error {
				found = string(records[0].Data)
				records[0] = quota.Record{Data: []byte("from " + replica), TTL: time.Hour}
				return nil
			})
		fmt.Printf("replica %s finds %q, error %v\n", replica, found, err)
	}
	fmt.Println(server.Keys())
	// Output:
	// replica one finds "", error <nil>
	// replica two finds "from one", error <nil>
	// [billing:{@api.example.com}:note]
}
