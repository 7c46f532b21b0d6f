package watch

import (
	"maps"
	"slices"
	"sync"
)

// directory holds things that come and go, each under a name of its own. The zero directory is empty.
type directory[T any] struct {
	mu     sync.Mutex
	byName map[string]*T
}

// add reports false if the name is taken.
func (d *directory[T]) add(name string, item *T) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byName[name] != nil {
		return false
	}
	if d.byName == nil {
		d.byName = map[string]*T{}
	}
	d.byName[name] = item
	return true
}

func (d *directory[T]) remove(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.byName, name)
}

// all returns the things by name.
func (d *directory[T]) all() (items []*T) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(d.byName)) {
		items = append(items, d.byName[name])
	}
	return items
}
