package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAChangeThatRoundsToZeroHasNoSign(t *testing.T) {
	before := figure{value: new(44_668.0)}
	assert.Equal(t, "about the same", change(before, figure{value: new(44_664.0)}))
	assert.Equal(t, "-0.1%", change(before, figure{value: new(44_630.0)}))
}
