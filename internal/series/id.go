package series

import (
	"cmp"
	"strings"
)

// ID identifies a series: a row of the catalog and its label values.
type ID struct {
	Metric        uint8
	Tier, Variant string
}

// Compare orders series by catalog row, then by label.
func Compare(a, b ID) int {
	if a.Metric != b.Metric {
		return cmp.Compare(a.Metric, b.Metric)
	}
	if a.Tier != b.Tier {
		return CompareLabels(a.Tier, b.Tier)
	}
	return CompareLabels(a.Variant, b.Variant)
}

// CompareLabels puts "device" before "0:primary", and "2:fs" before "10:fs".
func CompareLabels(a, b string) int {
	return cmp.Or(cmp.Compare(leadingDigits(a), leadingDigits(b)), strings.Compare(a, b))
}

func leadingDigits(s string) (n int) {
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}
