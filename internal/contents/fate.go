package contents

// State is what a tier did with a key, or why the key had to be computed.
type State uint8

// The states up to Held are what a tier can do. The later ones are only causes.
const (
	Unknown State = iota
	Evicted
	Expired
	Refused
	Failed
	Cleared
	Held
	// Elsewhere means that another engine of the fleet held the key.
	Elsewhere
	// Skipped means that it was evicted, and that the lowest tier never stored it.
	Skipped
	// NeverStored means that it was computed well before, and that no tier stored it.
	NeverStored
	// Raced means that it was computed so recently that its store may be on the way.
	Raced
	States
)

var labels = [States]string{
	Unknown: "new", Evicted: "evicted", Expired: "expired", Refused: "refused", Failed: "failed", Cleared: "cleared",
	Held: "unused", Elsewhere: "elsewhere", Skipped: "evicted", NeverStored: "new", Raced: "new",
}

// Cause returns the label of the chunks that were computed in this state.
func (s State) Cause() string { return labels[s] }

// A Moment orders a request's look at the cache among the stores.
type Moment int64

// Never stands for a request that did not say when it looked.
const Never Moment = -1

// upperTiers are the device and the primary tier, where computed chunks land.
const upperTiers = 2

// raceCalls is how many requests may be computing at once.
const raceCalls = 256

// A fate is what is known of one key.
type fate struct {
	arrived  uint32 // the Moment when an upper tier stored it although no tier held it
	computed uint32 // the call that last computed it
	holders  uint16
	known    uint16 // the tiers down to the lowest that has said anything of it
	loss     State  // how that tier lost it
	before   State  // its cause before it arrived
	// awaited is true from its computing to its store. early is true if it arrived
	// without being awaited.
	awaited, early bool
}

// present is what a table knows at one call.
type present struct {
	moment uint32
	call   uint32
	inUse  uint16 // the tiers down to the lowest that has stored anything
}

func (f *fate) cause(now *present) State {
	switch {
	case f.holders > 0:
		return Held
	case f.loss == Evicted && f.known < now.inUse:
		return Skipped
	case f.loss != Unknown || !f.awaited || now.inUse == 0:
		return f.loss
	case now.call-f.computed < raceCalls:
		return Raced
	}
	return NeverStored
}

// change records what a tier did. wasHeld is whether that tier held the key until now.
func (f *fate) change(tier int, state State, wasHeld bool, now *present) {
	if state == Held && f.holders == 0 {
		f.before, f.arrived = f.cause(now), 0
		if tier < upperTiers {
			f.arrived, f.early = now.moment, !f.awaited
		}
		f.awaited = false
	}
	if wasHeld {
		f.holders--
	}
	if state == Held {
		f.holders++
	}
	if tier+1 >= int(f.known) {
		f.known, f.loss = uint16(tier+1), state
	}
}

// compute returns the key's cause for a request that looked at the given moment. It
// ignores a store that came after the look, which is the request's own work or that of
// another request beside it. early is whether the key seems to be held only because
// the host stored it before it said anything of the request.
func (f *fate) compute(looked Moment, now *present) (cause State, early bool) {
	cause, early = f.cause(now), f.early && f.holders > 0
	if cause == Held && looked != Never && f.arrived != 0 && f.arrived-uint32(looked)-1 < now.moment-uint32(looked) {
		cause, early = f.before, false
	}
	f.computed, f.awaited, f.early = now.call, f.holders == 0, false
	return cause, early
}
