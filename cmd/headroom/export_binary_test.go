//go:build unix

package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/headroom/headroom/internal/export"
)

// binary is the program as users build it.
var binary string

// quickExit spares a binary that has the race detector its second of sleep at exit.
const quickExit = "GORACE=atexit_sleep_ms=0"

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "headroom-test-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "headroom")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, ".").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("go build: %v\n%s", err, out))
	}
	m.Run()
}

// command returns the job as a process whose home is the output's directory.
func (j *job) command(extra ...string) *exec.Cmd {
	cmd := exec.CommandContext(j.t.Context(), binary, j.args(extra...)...)
	cmd.Env = []string{export.KeyEnv + "=" + testKey, "HOME=" + filepath.Dir(j.out), quickExit}
	cmd.Stderr = &bytes.Buffer{}
	return cmd
}

func (j *job) wantExit(cmd *exec.Cmd, status int, want string) {
	j.t.Helper()
	if got := cmd.ProcessState.ExitCode(); got != status || !strings.Contains(fmt.Sprint(cmd.Stderr), want) {
		j.t.Fatalf("status %d, want %d with %q; it said:\n%s", got, status, want, cmd.Stderr)
	}
}

// runProcess runs the job to its end in a process of its own.
func (j *job) runProcess(want string, extra ...string) {
	j.t.Helper()
	cmd := j.command(extra...)
	_ = cmd.Run() // wantExit reports it
	j.wantExit(cmd, exitOK, want)
}

// A minefield serves a table with some 5xx faults, and tells when a chosen row
// has been asked for.
type minefield struct {
	table
	faults atomic.Int32
	// Until open is set the last page is withheld, so no run ends ahead of its kill.
	open atomic.Bool

	mu      sync.Mutex
	faultAt []int // rows, in order, at which one request fails
	trigger int
	reached chan struct{}
}

func (m *minefield) arm(row int) <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trigger, m.reached = row, make(chan struct{})
	return m.reached
}

func (m *minefield) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	from, _ := m.start(r)
	m.mu.Lock()
	if m.reached != nil && from >= m.trigger {
		close(m.reached)
		m.reached = nil
	}
	fails := len(m.faultAt) > 0 && from >= m.faultAt[0]
	if fails {
		m.faultAt = m.faultAt[1:]
	}
	m.mu.Unlock()
	switch {
	case fails:
		w.WriteHeader([]int{http.StatusInternalServerError, http.StatusServiceUnavailable}[m.faults.Add(1)%2])
	case from >= m.rows-m.pageSize && !m.open.Load():
		<-r.Context().Done()
	default:
		m.table.ServeHTTP(w, r)
	}
}

// killAt kills a run of the job a moment after reached is closed.
func (j *job) killAt(reached <-chan struct{}, moment time.Duration, extra ...string) {
	j.t.Helper()
	cmd := j.command(extra...)
	if err := cmd.Start(); err != nil {
		j.t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // wantExit reports it
		close(exited)
	}()
	select {
	case <-reached:
	case <-exited:
		j.t.Fatalf("the export ended before it was killed:\n%s", cmd.Stderr)
	}
	time.Sleep(moment)
	_ = cmd.Process.Kill() // wantExit reports it
	<-exited
	j.wantExit(cmd, -1, "")
}

func TestTwentyKillsChangeNothing(t *testing.T) {
	const (
		kills, pageSize = 20, 10
		span            = 4 * pageSize // Each has one kill in it.
		rows            = kills * span
	)
	ids := filepath.Join(t.TempDir(), "ids.csv")
	writeFile(t, ids, "id\na\ngone\nb\nc\n")
	for i, tc := range []struct{ mode, out, extra string }{
		{"found", "rows.jsonl", ""},
		{"url", "rows.jsonl.gz", ""},
		{"page", "rows.jsonl", ""},
		{"parallel offset", "rows.jsonl", ""},
		{"cursor", "rows.jsonl", "-changes"},
		{"link", "rows-{time}.jsonl.gz", "-changes"},
		{"found", "rows.jsonl", `-body {"q":1}`},
		{"found", "rows.jsonl.gz", "-each " + ids},
	} {
		t.Run(fmt.Sprint(i, " ", tc.mode), func(t *testing.T) {
			t.Parallel()
			tb, extra := table{rows: rows + span, pageSize: pageSize}, strings.Fields(tc.extra)
			undisturbed, j := newJob(t, asSearch(tb), modes[tc.mode]...), newJob(t, asSearch(tb), modes[tc.mode]...)
			for _, j := range []*job{undisturbed, j} {
				if j.out = filepath.Join(filepath.Dir(j.out), tc.out); slices.Contains(extra, "-each") {
					j.url += "/{id}"
				}
				if tc.extra == "-changes" {
					j.runProcess("done")
				}
			}
			undisturbed.runProcess("done", extra...)

			random := rand.New(rand.NewPCG(1, uint64(i)))
			api := &minefield{table: tb, faultAt: []int{random.IntN(rows / 2), rows/2 + random.IntN(rows/2)}}
			j.serve(asSearch(api))
			for kill := range kills {
				j.killAt(api.arm(kill*span+random.IntN(span)), time.Duration(random.IntN(2000))*time.Microsecond, extra...)
			}
			api.open.Store(true)
			j.runProcess("done", extra...)

			got, want := j.allLines(), undisturbed.allLines()
			if slices.Contains(extra, "-each") { // whose pages come in any order
				slices.Sort(got)
				slices.Sort(want)
			}
			if len(want) < tb.rows || !slices.Equal(got, want) {
				t.Errorf("%d lines differ from the %d of a run that was not killed", len(got), len(want))
			}
			if got := api.faults.Load(); got != 2 {
				t.Errorf("%d faults were injected, want 2", got)
			}
		})
	}
}

func TestCtrlCStopsAWaitAtOnce(t *testing.T) {
	reached := make(chan struct{})
	j := newJob(t, failingFrom(table{rows: 45}, 20, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusServiceUnavailable)
		close(reached)
	}))
	cmd := j.command()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	<-reached
	if err := cmd.Process.Signal(syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Wait() // wantExit reports it
	j.wantExit(cmd, exitInterrupted, "20 rows are safe")
	j.serve(table{rows: 45})
	j.finish(45)
}

// A limit on file size fails a write part way, as a full disk does.
func TestAFullDiskLosesNothing(t *testing.T) {
	j := newJob(t, table{rows: 1000})
	cmd := j.command()
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 40 && exec "$@"`, "sh"}, cmd.Args...)
	_ = cmd.Run() // wantExit reports it
	j.wantExit(cmd, exitFailed, "file too large")
	j.wantRows(strings.Count(readFile(t, j.out), "\n"))
	j.finish(1000)
}

func TestQuotaIsKeptInTheUsersCacheByDefault(t *testing.T) {
	midnight := nextMidnight()
	j := newJob(t, table{rows: 45}, "-per-day", "3", "-limit", "0", "-max-wait", "10s")
	for range 2 {
		cmd := j.command()
		_ = cmd.Run() // wantExit reports it
		j.wantExit(cmd, exitComeBack, midnight)
		j.wantRows(15)
	}
}

func TestAKeyCommandReplacesEachTokenThatExpires(t *testing.T) {
	// The command prints the number of times that it has run.
	runs := filepath.Join(t.TempDir(), "runs")
	command := fmt.Sprintf(`echo >>%q; echo Secret91-$(grep -c '' %[1]q)`, runs)
	var served atomic.Int32
	j := fanOut(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != fmt.Sprintf("Bearer Secret91-%d", served.Load()/40+1) {
			http.Error(w, "expired: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
			return
		}
		served.Add(1)
		sized(tables).ServeHTTP(w, r)
	}), "/{n}", "n\n"+strings.Repeat("100\n", 12), "-v", "-key-command", command)
	j.run(exitOK, "done: 1200 rows")
	if got, want := len(readFile(t, runs)), int(served.Load()-1)/40+1; got != want {
		t.Errorf("the command ran %d times for %d tokens", got, want)
	}

	j = newJob(t, reply(http.StatusUnauthorized, ""))
	j.run(exitFailed, "check the key", "-key-command", "echo the-same-token")
	j.run(exitFailed, "-key-command failed: exit status 3: log in first", "-key-command", "echo log in first >&2; exit 3")
	j.run(exitFailed, "printed no token", "-key-command", "true")
}
