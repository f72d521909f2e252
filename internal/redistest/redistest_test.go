package redistest_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/headroom/headroom/internal/redistest"
)

func TestStart(t *testing.T) {
	if err := redistest.Start(t).Client().Ping(t.Context()).Err(); err != nil {
		t.Error(err)
	}
}

func TestStartReal(t *testing.T) {
	if info := redistest.StartReal(t).Client().Info(t.Context(), "server").Val(); !strings.Contains(info, "process_id") {
		t.Errorf("INFO is %q", info)
	}
}

// TestWithoutRedisServer runs the tests above with nothing on PATH.
func TestWithoutRedisServer(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for require, wants := range map[string][]string{
		"":  {"using miniredis", "PASS: TestStart ", "needs redis-server", "SKIP: TestStartReal"},
		"1": {"needs the real server", "FAIL: TestStart ", "FAIL: TestStartReal"},
	} {
		cmd := exec.CommandContext(t.Context(), self, "-test.v", "-test.run=^TestStart")
		cmd.Env = append(os.Environ(), "PATH=", "HEADROOM_REQUIRE_REDIS="+require)
		output, _ := cmd.CombinedOutput()
		for _, want := range wants {
			if !strings.Contains(string(output), want) {
				t.Errorf("HEADROOM_REQUIRE_REDIS=%s: no %q in:\n%s", require, want, output)
			}
		}
	}
}
