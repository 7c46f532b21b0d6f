package metrics

func hostChecks() []check { return nil }
