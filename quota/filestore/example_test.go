package filestore_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/filestore"
)

// A program gives the store to client.Config, and the transport calls Update.
// This example calls it directly, to show a later run finding an earlier one's
// record.
func ExampleOpen() {
	dir, err := os.MkdirTemp("", "quota")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	for _, run := range []string{"first run", "second run"} {
		store, err := filestore.Open(dir)
		if err != nil {
			panic(err)
		}
		err = store.Update(context.Background(), "api.example.com", []string{"note"},
			func(_ time.Time, records []quota.Record) error {
				fmt.Printf("the %s finds %q\n", run, records[0].Data)
				records[0] = quota.Record{Data: []byte(run), TTL: time.Hour}
				return nil
			})
		if err != nil {
			panic(err)
		}
	}
	// Output:
	// the first run finds ""
	// the second run finds "first run"
}
