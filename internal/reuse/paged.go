package reuse

const pageLength = 1024

// paged is a list that grows a page at a time. A slice would hold its contents
// twice while it grows, and leave the old copies behind as garbage.
type paged[T any] struct {
	pages  []*[pageLength]T
	length int
}

func (p *paged[T]) at(index int) *T { return &p.pages[uint(index)/pageLength][uint(index)%pageLength] }

// span returns the items from start up to end, or to the end of start's page.
func (p *paged[T]) span(start, end int) []T {
	page := p.pages[uint(start)/pageLength][uint(start)%pageLength:]
	return page[:min(len(page), end-start)]
}

// extend makes the list at least that long. Items that were never set are zero.
func (p *paged[T]) extend(length int) {
	for p.length = max(p.length, length); len(p.pages)*pageLength < length; {
		p.pages = append(p.pages, new([pageLength]T))
	}
}

func (p *paged[T]) push(item T) {
	p.extend(p.length + 1)
	*p.at(p.length - 1) = item
}

func (p *paged[T]) pushAll(items []T) {
	p.extend(p.length + len(items))
	for len(items) > 0 {
		items = items[copy(p.span(p.length-len(items), p.length), items):]
	}
}
