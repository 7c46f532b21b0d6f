package metrics

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// blank is the cell of a figure that is unknown, or of a thing that did not happen.
const blank = "-"

func when(happened bool, cell string) string {
	if !happened {
		return blank
	}
	return cell
}

// printable escapes what would break the table or steer a terminal.
func printable(label string) string {
	quoted := strconv.Quote(label)
	return quoted[1 : len(quoted)-1]
}

func commas(n uint64) string { return humanize.BigComma(new(big.Int).SetUint64(n)) }

func chunksText(n int64) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), "chunk", "")
}

func ifAny(n uint64) string { return when(n > 0, commas(n)) }

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func moved(bytes uint64) string { return when(bytes > 0, humanize.IBytes(bytes)) }

func movedIn(bytes uint64, seconds float64) string {
	if speed := float64(bytes) / seconds; speed > 0 && speed < 0x1p64 {
		return moved(bytes) + " at " + humanize.IBytes(uint64(speed)) + "/s"
	}
	return moved(bytes)
}

// holding gives bytes where they are known, as they mean the same for every model.
func holding(t TierStats) string {
	u := t.Usage
	text := when(u.ChunksKnown, chunksText(u.Chunks))
	if u.BytesKnown {
		text = humanize.IBytes(uint64(u.Bytes))
	}
	if fullness, known := t.Fullness(); known {
		text += ", " + percent(fullness) + " full"
	}
	return text
}

// sizeInBytes takes a chunk's size from the first tier that gives a figure in both units.
func (s Snapshot) sizeInBytes(chunks int64) string {
	for _, twins := range [][2]Metric{{TierCapacityChunks, TierCapacityBytes}, {TierChunks, TierBytes}} {
		for id, held := range s.of(twins[0]) {
			if bytes := s.Value(twins[1], id.Tier) / held.Gauge * float64(chunks); bytes > 0 && bytes < 0x1p64 {
				return humanize.IBytes(uint64(bytes))
			}
		}
	}
	return blank
}

func inFlight(jobs JobStats) string {
	return when(jobs.Active > 0, fmt.Sprintf("%d, oldest %.3fs, pinning %s", jobs.Active, jobs.OldestSeconds, percent(jobs.PrimaryUsage)))
}

func quantiles(h Histogram) string {
	return when(h.Count() > 0, twoDigits(h.Quantile(0.5))+", "+twoDigits(h.Quantile(0.99)))
}

// twoDigits drops the digits that a quantile does not know.
func twoDigits(d time.Duration) string {
	unit := time.Duration(1)
	if d >= time.Hour {
		return strings.TrimSuffix(d.Round(10*time.Minute).String(), "0s")
	}
	for d/unit >= 100 {
		unit *= 10
	}
	return d.Round(unit).String()
}
