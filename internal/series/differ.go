package series

import "slices"

// rememberedSources is how many sources may take turns without one counting twice.
const rememberedSources = 8

// Differ turns the totals of a source into deltas. The source may restart, be
// swapped for another, and be swapped back. The zero Differ is ready.
type Differ struct {
	totals []Set // the last of each source, the latest first
}

// Since returns what total holds beyond the last Advance of the same source.
func (d *Differ) Since(total Set) Set {
	if i := slices.IndexFunc(d.totals, total.continues); i >= 0 {
		return total.Minus(d.totals[i])
	}
	return total
}

// Advance records that everything in total has been passed on.
func (d *Differ) Advance(total Set) {
	others := slices.DeleteFunc(d.totals, total.continues)
	d.totals = slices.Insert(others[:min(len(others), rememberedSources-1)], 0, total)
}
