package kvcache

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

const (
	folderPrefix = "kvcache-"
	lockName     = "lock"
	chunkFiles   = 8
)

// folder holds one cache's files. The cache locks a file in it, and the system
// lifts that lock however the process ends, so a free lock marks a folder that
// was abandoned.
type folder struct {
	path  string
	lock  *flock.Flock
	files []*os.File
}

func makeFolder(parent string) (*folder, error) {
	path, err := os.MkdirTemp(parent, folderPrefix)
	if err != nil {
		return nil, err
	}
	f := &folder{path: path, lock: flock.New(filepath.Join(path, lockName))}
	// A file system without locks refuses removeAbandoned too, so the files are safe.
	_ = f.lock.Lock()
	for i := range chunkFiles {
		file, err := os.Create(f.chunkFile(i))
		if err != nil {
			return nil, errors.Join(err, f.remove())
		}
		f.files = append(f.files, file)
	}
	return f, nil
}

func (f *folder) chunkFile(i int) string { return filepath.Join(f.path, fmt.Sprintf("%d.chunks", i)) }

// removeAbandoned deletes the folders that killed processes left in parent. It
// skips any that it cannot read or lock, such as another user's.
func removeAbandoned(parent string) {
	parent = cmp.Or(parent, os.TempDir())
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), folderPrefix) {
			continue
		}
		f := &folder{path: filepath.Join(parent, entry.Name())}
		// A cache that is just starting has no chunk file until it has its lock.
		if _, err := os.Stat(f.chunkFile(0)); err != nil {
			continue
		}
		// A folder without a lock file may be in use, so this must not create one.
		f.lock = flock.New(filepath.Join(f.path, lockName), flock.SetFlag(os.O_RDWR))
		if abandoned, _ := f.lock.TryLock(); abandoned {
			_ = f.remove()
		}
	}
}

// remove deletes the cache's files, then the folder unless someone else has
// put something in it.
func (f *folder) remove() error {
	var errs []error
	for _, file := range f.files {
		errs = append(errs, file.Close())
	}
	for i := range chunkFiles {
		errs = append(errs, removeIfPresent(f.chunkFile(i)))
	}
	errs = append(errs, f.lock.Close(), removeIfPresent(f.lock.Path()))
	if others, _ := os.ReadDir(f.path); len(others) == 0 {
		errs = append(errs, removeIfPresent(f.path))
	}
	return errors.Join(errs...)
}

// removeIfPresent allows for a cleaner of temporary files that got there first.
func removeIfPresent(path string) error {
	if err := os.Remove(path); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}
