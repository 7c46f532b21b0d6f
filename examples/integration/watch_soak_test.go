//go:build unix

package integration

import (
	"bytes"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tierstat/tierstat/internal/testkit/eventtest"
)

// soakedEngine sends prompts that never repeat through tiers that are always full.
type soakedEngine struct {
	*publisher
	mode          string
	oldest, next  uint64 // prompts
	stoppedRounds int
}

func (e *soakedEngine) step(t *testing.T, action string) {
	const blocks, keptPrompts = 64, 100
	hashes := func(prompt uint64) []uint64 { return eventtest.Span(prompt*blocks, (prompt+1)*blocks-1) }
	var events []eventtest.Event
	if e.next-e.oldest == keptPrompts {
		events = append(events, eventtest.Removed("GPU", hashes(e.oldest)...), eventtest.Removed("CPU", hashes(e.oldest)...))
		e.oldest++
	}
	prompt := hashes(e.next)
	e.next++
	events = append(events, eventtest.Stored("GPU", prompt...).With("token_ids", []int{1}), eventtest.Offloaded("CPU", prompt...), eventtest.Offloaded("STORAGE", prompt...))
	e.do(t, action, eventtest.BatchAt(float64(time.Now().UnixMicro())/1e6, 0, events...))
}

func TestWatchKeepsItsMemoryFlatThroughFaults(t *testing.T) {
	length, err := time.ParseDuration(os.Getenv("TIERSTAT_SOAK"))
	if err != nil {
		t.Skip("set TIERSTAT_SOAK to a duration, such as 15m")
	}
	random := rand.New(rand.NewPCG(1, 2))
	bound := &soakedEngine{mode: "bind", publisher: startPublisher(t, "bind", anyLoopbackPort, anyLoopbackPort, "")}
	w := startWatcher(t, buildTierstat(t), bound.events, "-replay", bound.replay, "-bind", "0",
		"-max-engines", "6", "-max-blocks", "50000", "-sizes", "1000,4000", "-every", "1m")
	engines := []*soakedEngine{bound}
	for pod := range 3 {
		p := startPublisher(t, "connect", w.Await(t, `(tcp://\S+): waiting for engines`)[1], anyLoopbackPort, strconv.Itoa(pod))
		engines = append(engines, &soakedEngine{mode: "connect", publisher: p})
	}

	samples := map[string][]float64{"go_memstats_next_gc_bytes": nil, "process_resident_memory_bytes": nil, "go_goroutines": nil, "process_open_fds": nil}
	rounds := time.Tick(time.Second)
	for end := time.Now().Add(length); time.Now().Before(end); <-rounds {
		for _, e := range engines {
			if e.stoppedRounds > 0 {
				if e.stoppedRounds--; e.stoppedRounds == 0 {
					e.Signal(t, syscall.SIGCONT)
				}
				continue
			}
			for range 50 {
				e.step(t, "send")
			}
			switch random.IntN(60) {
			case 0, 1, 2:
				e.step(t, "drop")
			case 3, 4:
				e.do(t, "send", bytes.Repeat([]byte{0xdd}, 1+random.IntN(2<<20)))
			case 5:
				e.do(t, "send", eventtest.Batch(eventtest.Cleared))
				e.oldest = e.next
			case 6:
				e.Signal(t, syscall.SIGSTOP)
				e.stoppedRounds = 15
			case 7: // A pod that connects comes back under a new name.
				e.Stop(t, syscall.SIGKILL)
				topic := map[string]string{"connect": strconv.Itoa(random.Int())}[e.mode]
				e.publisher, e.oldest = startPublisher(t, e.mode, e.events, e.replay, topic), e.next
			}
		}
		for name := range samples {
			samples[name] = append(samples[name], w.sum(t, name))
		}
	}

	for name, all := range samples {
		var medians []float64
		for third := range slices.Chunk(all[len(all)%3:], len(all)/3) {
			medians = append(medians, slices.Sorted(slices.Values(third))[len(third)/2])
		}
		t.Logf("%s: the median of each third is %.0f, and the most %.0f", name, medians, slices.Max(all))
		assert.LessOrEqual(t, medians[2], 1.2*medians[1], name)
	}
	for _, name := range []string{"received_batches", "replayed_batches", "missed_batches", "bad_batches", "restarts"} {
		count := w.sum(t, "tierstat_watch_"+name)
		t.Logf("%s: %.0f", name, count)
		assert.Positive(t, count, name)
	}
	assert.Zero(t, w.Stop(t, syscall.SIGTERM))
}
