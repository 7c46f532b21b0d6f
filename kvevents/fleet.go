package kvevents

import (
	"github.com/tierstat/tierstat/internal/ledger"
	"github.com/tierstat/tierstat/tiering"
)

// JoinFleet is Config.Fleet for a program that learns late where an engine belongs. An
// observer that is in another fleet takes its counts along. One that returns to the fleet
// that it left is not counted twice. A fleet that did not come from tiering.NewFleet is ignored.
func (o *Observer) JoinFleet(fleet *tiering.Fleet) {
	o.joining.Lock()
	defer o.joining.Unlock()
	o.mu.Lock()
	defer o.mu.Unlock()
	if !(*ledger.Fleet)(fleet).Made() || fleet == o.config.Fleet {
		return
	}
	o.config.Fleet = fleet
	o.seeds.join(fleet)
	if o.account != nil {
		o.stats() // The fleet takes the ledger's offsets from here on.
		o.account.ledger.Join((*ledger.Fleet)(fleet), o.account)
	}
}

// LeaveFleet takes the observer out of its fleet, if it has one. Its blocks are then
// held by no one, and the fleet keeps its counts so far. The observer goes on counting.
func (o *Observer) LeaveFleet() {
	o.joining.Lock()
	defer o.joining.Unlock()
	o.mu.Lock()
	account := o.account
	o.config.Fleet = nil
	o.seeds.join(nil)
	o.mu.Unlock()
	if account != nil {
		account.ledger.Leave()
	}
}

// unlock releases mu after a call that may have closed an account.
func (o *Observer) unlock() {
	closed := o.closed
	o.closed = nil
	o.mu.Unlock()
	for _, account := range closed {
		account.ledger.Leave()
	}
}
