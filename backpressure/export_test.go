package backpressure

// IgnoringBacklog returns e with only the rules of the average, for comparison.
func IgnoringBacklog(e *EMA) Detector { return averageOnly{e} }

type averageOnly struct{ *EMA }

func (a averageOnly) Admit(Backlog) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return !a.drop(a.average.dropShare(&a.config))
}
