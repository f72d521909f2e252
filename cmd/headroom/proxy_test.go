//go:build unix

package main

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/headroom/headroom/quota/quotatest"
)

// A runningProxy is the command in a process of its own.
type runningProxy struct {
	*testing.T
	cmd         *exec.Cmd
	log         *bufio.Scanner
	url, status string
}

// startProxy runs it with its default store under home.
func startProxy(t *testing.T, home string, flags ...string) *runningProxy {
	cmd := exec.CommandContext(t.Context(), binary, append([]string{"proxy", "-listen", ":0"}, flags...)...)
	cmd.Env = []string{"API_KEY=" + testKey, "HOME=" + home, quickExit}
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test has killed it.
	p := &runningProxy{T: t, cmd: cmd, log: bufio.NewScanner(stderr)}
	first := p.awaitLog("proxying")
	urls := regexp.MustCompile(`listen=(http://127.0.0.1:\d+) .* status=(http://127.0.0.1:\S+)`).FindStringSubmatch(first)
	if urls == nil {
		t.Fatalf("it is not on loopback: %s", first)
	}
	p.url, p.status = urls[1], urls[2]
	return p
}

func (p *runningProxy) awaitLog(want string) string {
	p.Helper()
	for p.log.Scan() {
		if line := p.log.Text(); strings.Contains(line, testKey) {
			p.Errorf("the key is in the log: %s", line)
		} else if strings.Contains(line, want) {
			return line
		}
	}
	p.Fatalf("the log ended without %q", want)
	return ""
}

func (p *runningProxy) signal(signal syscall.Signal, wantLog string) {
	p.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.Fatal(err)
	}
	p.awaitLog(wantLog)
}

func (p *runningProxy) wantReply(url string, status int, want string) {
	p.Helper()
	req := httptest.NewRequest(http.MethodGet, url, nil)
	req.Header.Set("Authorization", "Bearer "+testKey)
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		p.Error(err)
		return
	}
	defer resp.Body.Close()
	if body, err := io.ReadAll(resp.Body); err != nil || resp.StatusCode != status || !strings.Contains(string(body), want) {
		p.Errorf("got %d %s, %v; want %d with %q", resp.StatusCode, body, err, status, want)
	}
}

func TestProxyReloadsOnSIGHUP(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(quotatest.New(quotatest.Config{}))
	defer api.Close()
	home := t.TempDir()
	config := filepath.Join(home, "limits.yaml")
	allow := func(calls string) {
		writeFile(t, config, "keys:\n- {name: main, secret_env: API_KEY, budget: {per_month: "+calls+"}}")
	}
	allow("1")
	p := startProxy(t, home, "-to", api.URL, "-config", config, "-max-wait", "10s")
	p.wantReply(p.url, http.StatusOK, "{}")
	allow("two")
	p.signal(syscall.SIGHUP, "limits.yaml: line 2")
	p.wantReply(p.url, http.StatusTooManyRequests, `"key":"main"`)
	allow("2")
	p.signal(syscall.SIGHUP, "reloaded")
	p.wantReply(p.url, http.StatusOK, "{}")
	p.wantReply(p.url, http.StatusTooManyRequests, `"reason":"budget"`)
	p.wantReply(strings.Replace(p.status, "/status", "/metrics", 1), http.StatusOK, `key="main",reason="budget",window="month"} 2`)
}

func TestProxyFinishesACallOnSIGTERM(t *testing.T) {
	t.Parallel()
	arrived, answer, answered := make(chan struct{}), make(chan struct{}), make(chan struct{})
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(arrived)
		<-answer
		_, _ = io.WriteString(w, "late")
	}))
	defer api.Close()
	p := startProxy(t, t.TempDir(), "-to", api.URL)
	go func() {
		defer close(answered)
		p.wantReply(p.url, http.StatusOK, "late")
	}()
	<-arrived
	p.signal(syscall.SIGTERM, "stopping")
	close(answer)
	<-answered
	if err := p.cmd.Wait(); err != nil {
		t.Error(err)
	}
}

func TestProxyKnowsWhatAnExportSpent(t *testing.T) {
	t.Parallel()
	api := quotatest.Localeo(quotatest.Config{Limit: 1, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", `<?page=2>; rel="next"`)
		_, _ = io.WriteString(w, `[{"id":1}]`)
	})})
	server := httptest.NewServer(api)
	defer server.Close()
	home := t.TempDir()
	export := exec.CommandContext(t.Context(), binary, "export", "-url", server.URL, "-max-wait", "10s", "-key-env", "API_KEY", "-out", filepath.Join(home, "out.jsonl"))
	export.Env = []string{"API_KEY=" + testKey, "HOME=" + home, quickExit}
	if said, err := export.CombinedOutput(); export.ProcessState.ExitCode() != exitComeBack {
		t.Fatalf("%v: %s", err, said)
	}
	p := startProxy(t, home, "-to", server.URL, "-max-wait", "10s")
	p.wantReply(p.url, http.StatusTooManyRequests, `"reason":"window"`)
	if got := api.Counts(); got.Served != 1 || got.Refused > 0 {
		t.Errorf("counts = %+v, want one served and none refused", got)
	}
}

func TestProxyMistakesNameTheFlag(t *testing.T) {
	api := httptest.NewServer(http.NotFoundHandler())
	defer api.Close()
	taken := api.Listener.Addr().String()
	for _, tc := range []struct {
		args   string
		status int
		want   string
	}{
		{"-to=", exitUsage, "-to: write the API's base URL"},
		{"-to http://me:s3cret@" + taken, exitUsage, "without a user"},
		{"-listen 8429", exitUsage, "a host and a port"},
		{"-listen " + taken, exitFailed, "another address with -listen"},
		{"-listen :0 -status " + taken, exitFailed, "another address with -status"},
		{"-max-wait -1s", exitUsage, "-max-wait"},
		{"-provider acme", exitUsage, "-provider"},
		{"-config absent.yaml", exitUsage, "absent.yaml"},
	} {
		var said bytes.Buffer
		args := append([]string{"proxy", "-quota", inMemory, "-to", api.URL}, strings.Fields(tc.args)...)
		status := run(t.Context(), args, process{getenv: func(string) string { return "" }, stdout: &said, stderr: &said})
		if status != tc.status || !strings.Contains(said.String(), tc.want) || strings.Contains(said.String(), "s3cret") {
			t.Errorf("%s: status %d, want %d with %q; it said:\n%s", tc.args, status, tc.status, tc.want, &said)
		}
	}
}
