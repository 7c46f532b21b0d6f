// Package version says which build of tierstat is running.
package version

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"regexp"
	"runtime"
	"runtime/debug"

	"github.com/tierstat/tierstat/cmd/tierstat/internal/cli"
)

const unknown = "unknown"

// Build names a release and its commit. Either may be "unknown".
type Build struct{ Release, Commit string }

// Current reads what the Go toolchain stamped into the program.
func Current() Build {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return Build{unknown, unknown}
	}
	return buildOf(info)
}

// pseudoVersion matches the version that Go gives to a commit without a tag.
var pseudoVersion = regexp.MustCompile(`\d{14}-([0-9a-f]{12})$`)

func buildOf(info *debug.BuildInfo) Build {
	var b Build
	if info.Main.Version != "(devel)" {
		b.Release = info.Main.Version
	}
	// A module that "go install" downloads has no repository to ask.
	if match := pseudoVersion.FindStringSubmatch(b.Release); match != nil {
		b.Commit = match[1]
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			b.Commit = setting.Value
		}
	}
	return Build{cmp.Or(b.Release, unknown), cmp.Or(b.Commit, unknown)}
}

// Run is the version command.
func Run(_ context.Context, args []string, streams cli.Streams) error {
	operands, err := cli.Parse(flag.NewFlagSet("version", flag.ContinueOnError), args, "Usage: tierstat version", streams.Out)
	if err != nil {
		return err
	}
	if len(operands) > 0 {
		return cli.Usagef("it takes no arguments, but got %q", operands[0])
	}
	b := Current()
	_, err = fmt.Fprintf(streams.Out, "tierstat %s, commit %s, %s %s/%s\n", b.Release, b.Commit, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
