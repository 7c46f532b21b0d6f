package main

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/report"
	"github.com/tierstat/tierstat/bench/cmd/tierbench/internal/results"
)

const compareUsage = `Usage: tierbench compare RUN RUN

Prints two runs side by side. A RUN is a run's folder or its report.html, on
disk or as gs://bucket/path.
`

func compareCommand(args []string, stdout, stderr io.Writer) int {
	if len(args) == 1 && slices.Contains([]string{"-h", "-help", "--help"}, args[0]) {
		fmt.Fprint(stdout, compareUsage)
		return 0
	}
	if len(args) != 2 {
		fmt.Fprint(stderr, compareUsage)
		return exitUsage
	}
	var runs [2]results.Stored
	for i, location := range args {
		ctx, cancel := context.WithTimeout(context.Background(), destTimeout)
		defer cancel()
		var err error
		if runs[i], err = results.Read(ctx, location); err != nil {
			fmt.Fprintf(stderr, "tierbench: %s: %v\n", location, err)
			return exitFailed
		}
	}
	if err := report.Compare(stdout, runs[0], runs[1]); err != nil {
		fmt.Fprintln(stderr, "tierbench:", err)
		return exitFailed
	}
	return 0
}
