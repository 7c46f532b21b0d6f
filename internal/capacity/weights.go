package capacity

// fanOut is how many figures each sum covers.
const fanOut = 32

// weights is a list with two layers of sums above it. A change touches three
// figures, and the sum of any range reads at most a few dozen.
type weights struct {
	each           []uint32
	groups, blocks []int64
}

func (w *weights) at(row int) int64 { return int64(w.each[row]) }

// put sets a weight that is zero.
func (w *weights) put(row int, weight uint32) {
	w.each[row] = weight
	w.groups[uint(row)/fanOut] += int64(weight)
	w.blocks[uint(row)/fanOut/fanOut] += int64(weight)
}

// take returns a weight, and makes it zero.
func (w *weights) take(row int) int64 {
	weight := w.at(row)
	w.each[row] = 0
	w.groups[uint(row)/fanOut] -= weight
	w.blocks[uint(row)/fanOut/fanOut] -= weight
	return weight
}

// between adds up the weights from one row up to, but not in, another.
func (w *weights) between(from, to int) int64 {
	if from == to {
		return 0 // A shared prefix lies in neighbouring rows, so this case is inlined.
	}
	return w.sum(from, to)
}

func (w *weights) sum(from, to int) int64 {
	rows, from, to := sumEnds(w.each, from, to)
	groups, from, to := sumEnds(w.groups, from, to)
	return rows + groups + total(w.blocks[from:to])
}

// sumEnds adds up the ends of a range, and returns the rest as a range in the layer above.
func sumEnds[T uint32 | int64](layer []T, from, to int) (sum int64, fromAbove, toAbove int) {
	fromAbove, toAbove = (from+fanOut-1)/fanOut, to/fanOut
	if fromAbove >= toAbove {
		return total(layer[from:to]), 0, 0
	}
	return total(layer[from:fromAbove*fanOut]) + total(layer[toAbove*fanOut:to]), fromAbove, toAbove
}

func total[T uint32 | int64](figures []T) (sum int64) {
	for _, figure := range figures {
		sum += int64(figure)
	}
	return sum
}

// rebuild keeps the first weights, and makes room for so many rows in all.
func (w *weights) rebuild(kept, rows int) {
	if rows != len(w.each) {
		each := make([]uint32, rows)
		copy(each, w.each[:kept])
		*w = weights{each, make([]int64, rows/fanOut+1), make([]int64, rows/fanOut/fanOut+1)}
	}
	clear(w.each[kept:])
	clear(w.blocks)
	for g := range w.groups {
		w.groups[g] = total(w.each[min(g*fanOut, kept):min(g*fanOut+fanOut, kept)])
		w.blocks[g/fanOut] += w.groups[g]
	}
}
