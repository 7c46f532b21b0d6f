package reuse

// prefixSums is a Fenwick tree: a list of numbers whose sums from the start take
// logarithmic time to read and to change.
type prefixSums struct{ nodes paged[int32] }

func (p *prefixSums) push(value int) {
	index := p.nodes.length
	for i := index - 1; i >= index&(index+1); i = i&(i+1) - 1 {
		value += int(*p.nodes.at(i))
	}
	p.nodes.push(int32(value))
}

func (p *prefixSums) add(index, change int) {
	for ; index < p.nodes.length; index |= index + 1 {
		*p.nodes.at(index) += int32(change)
	}
}

// through returns the sum of the numbers up to and including the one at index.
func (p *prefixSums) through(index int) (sum int) {
	for ; index >= 0; index = index&(index+1) - 1 {
		sum += int(*p.nodes.at(index))
	}
	return sum
}
