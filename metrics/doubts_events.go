package metrics

// eventChecks are the checks of a cache that is watched through its events.
func eventChecks() []check { return nil }

// engineSetting returns a sentence that names the engine's own setting for a remedy,
// or nothing if the engine is not known.
func (s Snapshot) engineSetting(_, _ string) string { return "" }
