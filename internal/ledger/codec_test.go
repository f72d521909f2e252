package ledger_test

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"github.com/headroom/headroom/internal/ledger"
)

// The sample has every field of version 1 set, to values that mean nothing. It
// never changes: a field that is renamed or dropped needs a migration.
func TestVersion1OpensWhole(t *testing.T) {
	sample, err := os.ReadFile("testdata/v1.json")
	if err != nil {
		t.Fatal(err)
	}
	l, err := ledger.Decode(sample)
	if err != nil {
		t.Fatal(err)
	}
	var want bytes.Buffer
	if err := json.Compact(&want, sample); err != nil {
		t.Fatal(err)
	}
	if got := l.Encode(); !bytes.Equal(got, want.Bytes()) {
		t.Errorf("it was written back as\n%s\nand not\n%s", got, &want)
	}
}
