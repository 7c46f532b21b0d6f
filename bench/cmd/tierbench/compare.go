package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/tierstat/tierstat/bench/internal/compare"
	"github.com/tierstat/tierstat/bench/internal/dest"
	"github.com/tierstat/tierstat/bench/internal/results"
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
		var err error
		if runs[i], err = readRun(location); err != nil {
			fmt.Fprintf(stderr, "tierbench: %s: %v\n", location, err)
			return exitFailed
		}
	}
	if err := compare.Print(stdout, runs[0], runs[1]); err != nil {
		fmt.Fprintln(stderr, "tierbench:", err)
		return exitFailed
	}
	return 0
}

func readRun(location string) (results.Stored, error) {
	ctx, cancel := context.WithTimeout(context.Background(), destTimeout)
	defer cancel()
	if parent, file := filepath.Split(location); file == results.ReportFile {
		location = cmp.Or(parent, ".")
	}
	folder, err := dest.Open(ctx, location)
	if err != nil {
		return results.Stored{}, err
	}
	defer folder.Close()
	return results.Read(ctx, folder)
}
