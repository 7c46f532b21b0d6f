// Tierstat answers questions about a KV cache from outside the engine. Run it
// without arguments for the list of commands.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
	"github.com/tierstat/tierstat/cmd/tierstat/internal/plan"
	"github.com/tierstat/tierstat/cmd/tierstat/internal/version"
	"github.com/tierstat/tierstat/cmd/tierstat/internal/watch"
	"github.com/tierstat/tierstat/internal/view"
)

type command struct {
	name, summary string
	// run returns soon after ctx ends: nil if a signal is how the command
	// normally ends, and ctx's error if its work was cut short.
	run func(ctx context.Context, args []string, streams cli.Streams) error
}

var commands = []command{
	{"plan", "work out from a trace how much RAM and disk a KV cache needs", plan.Run},
	{"watch", "follow a running vLLM or SGLang through its KV cache events", watch.Run},
	{"version", "print the release and the commit", version.Run},
}

// The exit codes.
const (
	succeeded   = 0
	failed      = 1
	misused     = 2
	interrupted = 130
)

// stopGrace is how long a command may take to stop. It bounds the wait for one
// that is stuck, such as in a write to a pipe that nobody reads.
const stopGrace = 3 * time.Second

func main() {
	// Later signals stay caught, because `timeout` sends two at once.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() {
		time.Sleep(stopGrace)
		os.Exit(interrupted)
	})
	os.Exit(run(ctx, os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}

func run(ctx context.Context, args []string, streams cli.Streams) (exitCode int) {
	if len(args) == 0 {
		printUsage(streams.Err)
		return misused
	}
	if args[0] == "-version" || args[0] == "--version" {
		args = []string{"version"}
	}
	if slices.Contains([]string{"help", "-h", "-help", "--help"}, args[0]) {
		if len(args) == 1 {
			printUsage(streams.Out)
			return succeeded
		}
		args = []string{args[1], "-h"}
	}
	found := slices.IndexFunc(commands, func(c command) bool { return c.name == args[0] })
	if found < 0 {
		fmt.Fprintf(streams.Err, "tierstat: unknown command %q\n\n", args[0])
		printUsage(streams.Err)
		return misused
	}
	switch err := commands[found].run(ctx, args[1:], streams); {
	case err == nil, errors.Is(err, flag.ErrHelp):
		return succeeded
	case errors.Is(err, context.Canceled):
		return interrupted
	case errors.As(err, new(cli.UsageError)):
		fmt.Fprintf(streams.Err, "tierstat %s: %s\nRun \"tierstat %[1]s -h\" for its flags.\n", args[0], view.Printable(err.Error()))
		return misused
	default:
		fmt.Fprintf(streams.Err, "tierstat %s: %s\n", args[0], view.Printable(err.Error()))
		return failed
	}
}

func printUsage(w io.Writer) {
	fmt.Fprint(w, "Usage: tierstat COMMAND [flags] ...\n\n")
	for _, c := range commands {
		fmt.Fprintf(w, "  %-8s %s\n", c.name, c.summary)
	}
	fmt.Fprint(w, "\nRun \"tierstat COMMAND -h\" for a command's flags.\n")
}
