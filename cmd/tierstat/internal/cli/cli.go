// Package cli is the contract between tierstat's main and its commands.
package cli

import (
	"errors"
	"flag"
	"fmt"
	"io"
)

// Streams are a command's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// UsageError is a mistake on the command line. It gives the exit code 2.
type UsageError struct{ error }

// Usagef formats a UsageError.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// Parse parses flags that stand before, between or after the operands, and
// returns the operands. For -h it prints usage and the flags to out, and
// returns flag.ErrHelp. The set must be made with flag.ContinueOnError.
func Parse(flags *flag.FlagSet, args []string, usage string, out io.Writer) (operands []string, err error) {
	flags.SetOutput(io.Discard)
	for len(args) > 0 {
		if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
			fmt.Fprintf(out, "%s\n\n", usage)
			flags.SetOutput(out)
			flags.PrintDefaults()
			return nil, err
		} else if err != nil {
			return nil, UsageError{err}
		}
		rest := flags.Args()
		if parsed := len(args) - len(rest); len(rest) == 0 || parsed > 0 && args[parsed-1] == "--" {
			return append(operands, rest...), nil
		}
		operands, args = append(operands, rest[0]), rest[1:]
	}
	return operands, nil
}
