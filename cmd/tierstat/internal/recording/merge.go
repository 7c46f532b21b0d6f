package recording

import (
	"cmp"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// InFolder returns the paths of a folder's recordings and streams, packed or not.
func InFolder(dir string) (paths []string, err error) {
	files, err := os.ReadDir(dir)
	for _, file := range files {
		name := strings.TrimSuffix(strings.ToLower(file.Name()), ".gz")
		// macOS leaves hidden files of the same name beside those that it copies.
		if strings.HasSuffix(name+".gz", extension) && !strings.HasPrefix(name, ".") {
			paths = append(paths, filepath.Join(dir, file.Name()))
		}
	}
	return paths, err
}

// Merge yields the files' entries by time, each with its file. An entry is valid until the next.
// After a file's last entry, it yields the file with nil.
func Merge(files []*File) iter.Seq2[*File, *Entry] {
	return func(yield func(*File, *Entry) bool) {
		waiting := slices.Clone(files)
		slices.SortFunc(waiting, func(a, b *File) int {
			return cmp.Or(cmp.Compare(a.Header.Run, b.Header.Run), cmp.Compare(a.Header.Part, b.Header.Part), cmp.Compare(a.Path, b.Path))
		})
		for i, f := range waiting {
			f.order = i
		}
		sooner := func(a, b *File) int { return cmp.Or(a.next.Time.Compare(b.next.Time), cmp.Compare(a.order, b.order)) }
		slices.SortFunc(waiting, sooner)
		for len(waiting) > 0 {
			f := waiting[0]
			if f.ended() {
				if waiting = waiting[1:]; !yield(f, nil) {
					return
				}
				continue
			}
			if !yield(f, &f.next) {
				return
			}
			f.advance()
			place, _ := slices.BinarySearchFunc(waiting[1:], f, sooner)
			copy(waiting, waiting[1:place+1])
			waiting[place] = f
		}
	}
}
