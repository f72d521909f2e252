package filestore_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/headroom/headroom/internal/storetest"
	"github.com/headroom/headroom/quota"
	"github.com/headroom/headroom/quota/filestore"
)

const (
	roleVariable, dirVariable = "FILESTORE_TEST_ROLE", "FILESTORE_TEST_DIR"
	childUpdates              = 200
)

// TestMain lets the test binary play the other processes.
func TestMain(m *testing.M) {
	role := os.Getenv(roleVariable)
	if role == "" {
		os.Exit(m.Run())
	}
	if err := play(role); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func play(role string) error {
	store, err := filestore.Open(os.Getenv(dirVariable))
	if err != nil {
		return err
	}
	ctx := context.Background()
	if role == "hold" {
		return store.Update(ctx, storetest.Host, nil, func(time.Time, []quota.Record) error { return awaitParent() })
	}
	err = awaitParent()
	for i := 0; i < childUpdates && err == nil; i++ {
		err = storetest.Count(ctx, store, 0)
	}
	return err
}

// awaitParent says that the child is ready, and waits for its input to close.
func awaitParent() error {
	fmt.Println("ready")
	_, err := io.ReadAll(os.Stdin)
	return err
}

// startChild returns when the child is ready. Closing proceed lets it go on.
func startChild(t *testing.T, role, dir string) (child *exec.Cmd, proceed io.Closer) {
	t.Helper()
	child = exec.CommandContext(t.Context(), os.Args[0])
	child.Env = append(os.Environ(), roleVariable+"="+role, dirVariable+"="+dir)
	child.Stderr = os.Stderr
	stdin, err := child.StdinPipe()
	must(t, err)
	stdout, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	return child, stdin
}

func TestProcessesLoseNoUpdate(t *testing.T) {
	dir := t.TempDir()
	children := map[*exec.Cmd]io.Closer{}
	for range 4 {
		child, proceed := startChild(t, "count", dir)
		children[child] = proceed
	}
	for _, proceed := range children {
		must(t, proceed.Close())
	}
	for child := range children {
		must(t, child.Wait())
	}
	storetest.ExpectCount(t, open(t, dir), len(children)*childUpdates)
}

func TestProcessThatHoldsTheLockAndIsKilled(t *testing.T) {
	dir := t.TempDir()
	holder, _ := startChild(t, "hold", dir)
	store := open(t, dir)

	// The first waits for the file, and the second for the first one's goroutine.
	for range 2 {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if err := storetest.Count(ctx, store, 0); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the context's error", err)
		}
		cancel()
	}
	must(t, store.Update(t.Context(), "other.example.com", nil, func(time.Time, []quota.Record) error { return nil }))

	must(t, holder.Process.Kill())
	_ = holder.Wait()
	must(t, storetest.Count(t.Context(), open(t, dir), 0))
	must(t, storetest.Count(t.Context(), store, 0))
	storetest.ExpectCount(t, store, 2)
}

func TestPanicInChangeReleasesTheLock(t *testing.T) {
	store := open(t, t.TempDir())
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "in change") {
			t.Errorf("recovered %q", got)
		}
		must(t, storetest.Count(t.Context(), store, 0))
	}()
	_ = store.Update(t.Context(), storetest.Host, nil, func(time.Time, []quota.Record) error { panic("in change") })
}

func BenchmarkContention(b *testing.B) {
	dir := b.TempDir()
	storetest.BenchmarkContention(b, 4, func() quota.Store { return open(b, dir) })
}
