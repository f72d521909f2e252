package main

import (
	"context"
	_ "embed"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"
	"time"
)

const (
	nodeDir = "limiters/node"
	// patience is how long a program may take to listen on a busy machine.
	patience = time.Minute
	poll     = 20 * time.Millisecond
)

//go:embed nginx.conf
var nginxConf string

func node(mode string) starter {
	return func(ctx context.Context) (string, func(), error) {
		if _, err := os.Stat(filepath.Join(nodeDir, "node_modules")); err != nil {
			return "", nil, fmt.Errorf("work in internal/bench, and first run `npm ci --prefix %s`: %w", nodeDir, err)
		}
		return launch(ctx, "node", func(port string) ([]string, error) {
			return []string{filepath.Join(nodeDir, "server.js"), mode, strconv.Itoa(limit), fmt.Sprint(window.Milliseconds()), port}, nil
		})
	}
}

func nginx(status int) starter {
	return func(ctx context.Context) (string, func(), error) {
		prefix, err := os.MkdirTemp("", "headroom-nginx-")
		if err != nil {
			return "", nil, err
		}
		origin, stop, err := launch(ctx, "nginx", func(port string) ([]string, error) {
			var conf strings.Builder
			if err := template.Must(template.New("").Parse(nginxConf)).Execute(&conf, struct {
				Port                     string
				PerMinute, Burst, Status int
			}{port, int(limit * time.Minute / window), limit - 1, status}); err != nil {
				return nil, err
			}
			path := filepath.Join(prefix, "nginx.conf")
			return []string{"-p", prefix, "-c", path, "-e", "stderr"}, os.WriteFile(path, []byte(conf.String()), 0o600)
		})
		if err != nil {
			os.RemoveAll(prefix)
			return "", nil, err
		}
		return origin, func() { stop(); os.RemoveAll(prefix) }, nil
	}
}

// launch runs a program on a free loopback port, and waits until it listens.
func launch(ctx context.Context, program string, arguments func(port string) ([]string, error)) (string, func(), error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	addr := free.Addr().(*net.TCPAddr)
	free.Close()
	args, err := arguments(strconv.Itoa(addr.Port))
	if err != nil {
		return "", nil, err
	}
	ctx, kill := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		kill()
		return "", nil, fmt.Errorf("install %s, or name only limiters that do not need it: %w", program, err)
	}
	var exit error
	exited := make(chan struct{})
	go func() { exit = cmd.Wait(); close(exited) }()
	stop := func() { kill(); <-exited }

	for late := time.After(patience); ; {
		select {
		case <-exited:
			stop()
			return "", nil, fmt.Errorf("%s ended before it listened: %w", program, exit)
		case <-late:
			stop()
			return "", nil, fmt.Errorf("%s did not listen within %v", program, patience)
		case <-time.After(poll):
		}
		if conn, err := net.DialTCP("tcp", nil, addr); err == nil {
			conn.Close()
			return "http://" + addr.String(), stop, nil
		}
	}
}
