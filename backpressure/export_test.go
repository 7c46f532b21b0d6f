package backpressure

// IgnoringBacklog returns e with only the rules of the average, for comparison.
func IgnoringBacklog(e *EMA) Detector { return averageOnly{e} }

type averageOnly struct{ *EMA }

func (a averageOnly) Admit(b Backlog) bool {
	a.clock.told = b.Now
	return !a.drop(a.average.dropShare(&a.config, a.clock))
}
