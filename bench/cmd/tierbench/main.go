// Command tierbench loads a tiered KV cache and publishes comparable results.
// See docs/tierbench.md.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/report"
)

// The exit codes besides zero.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitThreshold   = 3
	exitInterrupted = 130
)

func main() {
	os.Exit(command(os.Args[1:], os.Stdout, os.Stderr))
}

func command(args []string, stdout, stderr io.Writer) int {
	if len(args) > 0 && args[0] == "compare" {
		return compareCommand(args[1:], stdout, stderr)
	}
	o, err := parseOptions(args, stdout)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		fmt.Fprintf(stderr, "tierbench: %v\nRun tierbench -h for the flags.\n", err)
		return exitUsage
	}
	signals, output := catchInterrupts(), &outbox{}
	defer output.flush(signals.stop)
	log := &journal{console: output.to(stderr), terminal: isTerminal(stderr)}
	code, err := execute(o, signals, report.HTML, output.to(stdout), log)
	if err != nil {
		fmt.Fprintln(log.console, "tierbench:", err)
	}
	return code
}
