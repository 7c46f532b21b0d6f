package metrics

// Finding is a change that would raise the hit rate.
type Finding struct {
	// Remedy is one of routing, space, admission, slow-tier, failing-tier, ttl and resets.
	Remedy string
	// Gain is about how much it would add to the hit rate, from 0 to 1.
	Gain float64
	// Text says what was seen, what to change, and what that would buy.
	Text string
}

const (
	routing     = "routing"
	space       = "space"
	admission   = "admission"
	slowTier    = "slow-tier"
	failingTier = "failing-tier"
	ttl         = "ttl"
	resets      = "resets"
)

var everyRemedy = []string{routing, space, admission, slowTier, failingTier, ttl, resets}

// Findings returns what would raise the hit rate, the largest gain first. It leaves
// out those that a doubt undermines.
func (s Snapshot) Findings() []Finding { return nil }
