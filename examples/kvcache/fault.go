package kvcache

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Fault is trouble injected into the disk.
type Fault string

// The faults.
const (
	// Healthy is no fault.
	Healthy Fault = "none"
	// Slow delays every transfer by FaultPlan.SlowDelay.
	Slow Fault = "slow"
	// Hung holds every transfer until the fault ends.
	Hung Fault = "hung"
	// Full fails every write at once.
	Full Fault = "full"
)

// FaultPlan says when the disk has which fault, counted from [Open].
type FaultPlan struct {
	// Faults take turns, one for each period. There are none if it is empty.
	Faults []Fault
	// After is when the first begins.
	After time.Duration
	// For is how long each lasts; zero is for ever.
	For time.Duration
	// Every is the period from the start of one to the start of the next; with
	// zero there is only one.
	Every time.Duration
	// SlowDelay is what [Slow] adds to a transfer.
	SlowDelay time.Duration
	// Notify, if set, is called as each fault begins, and with Healthy as it ends.
	Notify func(Fault) `json:"-"`
}

func (p *FaultPlan) registerFlags(flags *flag.FlagSet) {
	flags.Var((*faultList)(&p.Faults), "fault", "inject a disk `fault`: slow, hung or full; several with commas take turns")
	flags.DurationVar(&p.After, "fault-after", p.After, "when the fault begins")
	flags.DurationVar(&p.For, "fault-for", p.For, "how long the fault lasts (default: for ever)")
	flags.DurationVar(&p.Every, "fault-every", p.Every, "begin the next fault this often (default: only once)")
	flags.DurationVar(&p.SlowDelay, "fault-delay", p.SlowDelay, "what a slow disk adds to each transfer")
}

func (p FaultPlan) validate() error {
	for _, fault := range p.Faults {
		if !slices.Contains([]Fault{Healthy, Slow, Hung, Full}, fault) {
			return fmt.Errorf("-fault must be slow, hung, full or none, got %q", fault)
		}
	}
	switch {
	case min(p.After, p.For, p.Every, p.SlowDelay) < 0:
		return errors.New("-fault-after, -fault-for, -fault-every and -fault-delay must not be negative")
	case len(p.Faults) == 0 && max(p.After, p.For, p.Every) > 0:
		return errors.New("-fault-after, -fault-for and -fault-every need -fault")
	case p.Every > 0 && (p.For == 0 || p.For > p.Every):
		return fmt.Errorf("-fault-every %v needs a -fault-for of at most that", p.Every)
	case len(p.Faults) > 1 && p.Every == 0:
		return errors.New("several faults need -fault-every to take turns")
	}
	return nil
}

type faultList []Fault

func (l *faultList) String() string {
	names := make([]string, len(*l))
	for i, fault := range *l {
		names[i] = string(fault)
	}
	return strings.Join(names, ",")
}

func (l *faultList) Set(text string) error {
	*l = nil
	for name := range strings.FieldsSeq(strings.ReplaceAll(strings.ToLower(text), ",", " ")) {
		*l = append(*l, Fault(name))
	}
	return nil
}

// injector holds the disk's present fault.
type injector struct {
	plan FaultPlan

	mu      sync.Mutex
	fault   Fault
	changed chan struct{} // closed when fault changes
}

func newInjector(plan FaultPlan) *injector {
	in := &injector{plan: plan, fault: Healthy, changed: make(chan struct{})}
	if len(plan.Faults) > 0 && plan.After == 0 {
		in.fault = plan.Faults[0] // so that no transfer slips in before follow runs
	}
	return in
}

func (in *injector) set(fault Fault) {
	in.mu.Lock()
	defer in.mu.Unlock()
	close(in.changed)
	in.fault, in.changed = fault, make(chan struct{})
}

// follow carries out the plan until it, or ctx, ends.
func (in *injector) follow(ctx context.Context) {
	plan := in.plan
	step := func(wait time.Duration, fault Fault) bool {
		if sleep(ctx, wait) != nil {
			return false
		}
		in.set(fault)
		if plan.Notify != nil {
			plan.Notify(fault)
		}
		return true
	}
	for turn, wait := 0, plan.After; len(plan.Faults) > 0; turn, wait = turn+1, plan.Every-plan.For {
		if !step(wait, plan.Faults[turn%len(plan.Faults)]) || plan.For == 0 || !step(plan.For, Healthy) || plan.Every == 0 {
			return
		}
	}
}

// strike applies the present fault to one transfer.
func (in *injector) strike(ctx context.Context, write bool) error {
	for ctx.Err() == nil {
		in.mu.Lock()
		fault, changed := in.fault, in.changed
		in.mu.Unlock()
		switch {
		case fault == Slow:
			return sleep(ctx, in.plan.SlowDelay)
		case fault == Full && write:
			return fmt.Errorf("kvcache: injected fault: %w", syscall.ENOSPC)
		case fault != Hung:
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
