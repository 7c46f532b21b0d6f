package trace

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	// traceName matches the files of a folder that are read. A rotated log has a number or a date last.
	traceName = regexp.MustCompile(`(?i)^(.*\.(?:json|jsonl|ndjson))(?:[._-](\d[\dT:._-]*))?(?:\.gz)?$`)
	// clutterName matches the files that nobody takes for a trace.
	clutterName = regexp.MustCompile(`(?i)^(\.|readme|license)|\.md$`)
)

// input is a file or a stream that has not been read yet.
type input struct {
	name string
	open func() (io.ReadCloser, error)
	// size is negative for a pipe.
	size int64
}

// pipeInput reads through a goroutine, so that Close can end a wait for the input
// to open or to deliver. The goroutine stays until the input gives way.
func pipeInput(name string, open func() (io.ReadCloser, error)) input {
	return input{name: name, size: -1, open: func() (io.ReadCloser, error) {
		from, to := io.Pipe()
		go func() {
			source, err := open()
			if err == nil {
				defer source.Close()
				_, err = io.Copy(to, source)
			}
			to.CloseWithError(err)
		}()
		return from, nil
	}}
}

func borrow(r io.Reader) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) { return io.NopCloser(r), nil }
}

// findInputs returns a file, or the traces in a folder by name and the paths that it skipped there.
func findInputs(path string) (inputs []input, skipped []string, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, err
	}
	open := func() (io.ReadCloser, error) { return os.Open(path) }
	if info.Mode().IsRegular() {
		return []input{{name: path, size: info.Size(), open: open}}, nil, nil
	} else if !info.IsDir() {
		return []input{pipeInput(path, open)}, nil, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, nil, err
	}
	slices.SortStableFunc(entries, func(a, b os.DirEntry) int { return strings.Compare(placeOf(a.Name()), placeOf(b.Name())) })
	for _, entry := range entries {
		switch name := entry.Name(); {
		case !entry.IsDir() && name[0] != '.' && traceName.MatchString(name):
			found, others, err := findInputs(filepath.Join(path, name))
			if err != nil {
				return nil, nil, err
			}
			inputs, skipped = append(inputs, found...), append(skipped, others...)
		case !clutterName.MatchString(name):
			skipped = append(skipped, filepath.Join(path, name))
		}
	}
	if len(inputs) == 0 {
		return nil, nil, fmt.Errorf("the folder %s holds no .json or .jsonl files", path)
	}
	return inputs, skipped, nil
}

// placeOf sorts a folder by name, but the parts of a rotated log from old to new: numbers
// count back from the log that is being written, and dates count on towards it.
func placeOf(name string) string {
	const highest = 999
	parts := traceName.FindStringSubmatch(name)
	if parts == nil {
		return name
	}
	log, suffix := parts[1], parts[2]
	if number, err := strconv.Atoi(suffix); err == nil && number <= highest {
		suffix = fmt.Sprintf("%03d", highest-number)
	}
	return log + "\x00" + cmp.Or(suffix, "~")
}

func skippedDoubt(paths []string) error {
	const named = 5
	if len(paths) == 0 {
		return nil
	}
	list := strings.Join(paths[:min(len(paths), named)], ", ")
	if len(paths) > named {
		list += fmt.Sprintf(" and %d more", len(paths)-named)
	}
	return fmt.Errorf("skipped %s: a folder gives only its .json, .jsonl and .ndjson files, so name any other trace", list)
}
