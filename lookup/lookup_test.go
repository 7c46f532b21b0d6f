package lookup_test

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/lookup"
)

func TestEveryByteAndTheLengthOfAHashChangeItsKey(t *testing.T) {
	keys, hashes := map[lookup.Key]bool{}, 0
	for length := range 70 {
		for changed := range length + 1 {
			hash := make([]byte, length+1)
			hash[changed] = 1
			keys[lookup.KeyOf(hash[:length])] = true
			hashes++
		}
	}
	require.Len(t, keys, hashes)
}

func ExampleKeyOf() {
	block := sha256.Sum256([]byte("the tokens of a block, and its parent's hash"))
	fmt.Println(lookup.KeyOf(block[:]) == lookup.KeyOf(block[:16]))
	// Output: false
}

func ExampleResult() {
	fmt.Println(lookup.Miss, lookup.Hit, lookup.HitPending, lookup.Retry)
	// Output: miss hit hit_pending retry
}
