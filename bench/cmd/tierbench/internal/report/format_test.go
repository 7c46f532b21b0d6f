package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLatencyHasThreeDigitsInTheUnitThatSuitsIt(t *testing.T) {
	for ms, want := range map[float64]string{0: "0", 0.000211: "0.211 µs", 0.0777: "77.7 µs", 0.9999: "1 ms", 51.085: "51.1 ms", 999.9: "1 s", 3_600_000: "3,600 s"} {
		assert.Equal(t, want, Latency(ms))
	}
}

func TestAChangeThatRoundsToZeroHasNoSign(t *testing.T) {
	before := figure{value: new(44_668.0)}
	assert.Equal(t, "about the same", change(before, figure{value: new(44_664.0)}))
	assert.Equal(t, "-0.1%", change(before, figure{value: new(44_630.0)}))
}
