package ledger_test

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"github.com/headroom/headroom/internal/ledger"
)

// Together the samples have every field of version 1 set, to values that mean
// nothing. They never change: a field that is renamed or dropped needs a
// migration, and one that is added needs a sample.
func TestVersion1OpensWhole(t *testing.T) {
	for _, name := range []string{"v1.json", "v1-ordinary.json"} {
		sample, err := os.ReadFile("testdata/" + name)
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
			t.Errorf("%s was written back as\n%s\nand not\n%s", name, got, &want)
		}
	}
}
