package metrics

import (
	"fmt"
	"slices"

	"github.com/tierstat/tierstat/internal/view"
)

// nearGPU is how many times the GPU's size a cache must be for its unseen uses not to matter.
// Below that, engines that were run again hit up to 7 points more than the curve said.
const nearGPU = 3

// eventsCurveNote says where a curve that comes from events may be low, if any of the sizes is there.
func (s Snapshot) eventsCurveNote(sizes []curveSize) string {
	limit := nearGPU * s.Value(TierCapacityChunks, DeviceLabel)
	if s.shownCurve() == ownCurve {
		limit /= max(1, s.Value(FleetEngines))
	}
	if !s.watched() || !slices.ContainsFunc(sizes, func(size curveSize) bool { return float64(size.Chunks) < limit && view.Known(size.HitRate) }) {
		return ""
	}
	return fmt.Sprintf("Under %s, which is %d times what fits on the GPU, the curve can be several points low: "+
		"events do not show the GPU hits and waiting requests that keep blocks in RAM.", view.Counted(int64(limit), "chunk"), nearGPU)
}
