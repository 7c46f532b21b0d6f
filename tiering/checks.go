package tiering

import "github.com/tierstat/tierstat/internal/ledger"

// servedTotals is what the checks need to know of the served requests.
type servedTotals struct{ ledger.Served }

func (s *servedTotals) drain(from *servedTotals) { *from = servedTotals{} }
