// Export copies a paged JSON API to a JSON Lines file, within the API's rate
// limits. Stop it at any moment, in any way, and run it again: it goes on from
// its checkpoint, and each row of unchanging data is written exactly once.
//
// With no arguments it exports from a built-in fake API:
//
//	go run ./examples/export
//
// With -url it exports a real one:
//
//	export EXPORT_API_KEY=...
//	go run ./examples/export -url https://api.example.com/events -rows data -out events.jsonl
//
// The flag -help lists the rest, and docs/exports.md is the manual.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/headroom/headroom/quota"
)

// The exit statuses.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitComeBack    = 75  // EX_TEMPFAIL of sysexits.h
	exitInterrupted = 130 // what a shell reports after Ctrl-C
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second Ctrl-C kills at once, which is safe too.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args[1:], os.Getenv, os.Stderr))
}

// run is the whole program, and returns its exit status.
func run(ctx context.Context, args []string, getenv func(string) string, stderr io.Writer) int {
	opts, err := parseOptions(args, getenv)
	if errors.Is(err, flag.ErrHelp) {
		printUsage(stderr)
		return exitOK
	}
	if err != nil {
		fmt.Fprintln(stderr, message(opts.key, err.Error()+" (see -help)"))
		return exitUsage
	}

	display := newProgress(stderr, opts.key)
	summary, err := export(ctx, opts, display)
	display.close()
	if err == nil {
		display.say("%s", summary)
		return exitOK
	}

	status := exitFailed
	if _, limited := errors.AsType[*quota.LimitError](err); limited {
		status = exitComeBack
	} else if ctx.Err() != nil {
		status = exitInterrupted
	}
	display.say("%v", err)
	if summary != "" {
		display.say("%s", summary)
	}
	return status
}
