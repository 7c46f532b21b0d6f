package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/tierstat/tierstat/bench/race"
)

// holdUps names the one table that is not made of races.
const holdUps = "holdups"

// writeRaces runs each race and writes its row. If a race follows its own one-core
// form, the row also says how much more work tierstat did.
func writeRaces(w io.Writer, races []race.Race, rounds int, slice time.Duration) {
	repeats := func(i int) bool { return i > 0 && races[i].Name == races[i-1].Name }
	header, scaled := []string{"", "Cores"}, false
	for _, c := range races[0].Contenders {
		header = append(header, c.Name)
	}
	if races[0].HasPeers() {
		header = append(header, "Speed-up")
	}
	for i := range races {
		scaled = scaled || repeats(i)
	}
	if scaled {
		header = append(header, "Over one core")
	}
	writeHeader(w, header)
	var before float64
	for i, r := range races {
		times := r.Run(rounds, slice)
		cells := []string{r.Name, fmt.Sprint(r.Cores)}
		for _, t := range times {
			cells = append(cells, figure(t))
		}
		if r.HasPeers() {
			cells = append(cells, fmt.Sprintf("**%.2fx**", slices.Min(times[1:])/times[0]))
		}
		if repeats(i) {
			cells = append(cells, fmt.Sprintf("%.2fx", before/times[0]))
		} else if scaled {
			cells = append(cells, "")
		}
		writeRow(w, cells)
		before = times[0]
	}
}

func writeHoldUps(w io.Writer, duration time.Duration) {
	writeHeader(w, []string{"", "Reads", "Median", "99%", "Longest"})
	for name, slowest := range race.HoldUps(duration) {
		cells := []string{name, fmt.Sprint(len(slowest))}
		for _, percent := range []int{50, 99, 100} {
			cells = append(cells, figure(slowest[(len(slowest)-1)*percent/100].Seconds()*1e6))
		}
		writeRow(w, cells)
	}
}

func figure(value float64) string {
	if value < 100 {
		return fmt.Sprintf("%.1f", value)
	}
	return humanize.Comma(int64(math.Round(value)))
}

func writeHeader(w io.Writer, cells []string) {
	writeRow(w, cells)
	fmt.Fprintln(w, "|---"+strings.Repeat("|--:", len(cells)-1)+"|")
}

func writeRow(w io.Writer, cells []string) { fmt.Fprintln(w, "| "+strings.Join(cells, " | ")+" |") }

// replaceTable puts table in the place of the one after the comment that names it.
func replaceTable(path, name, table string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	marker := "<!-- table: " + name + " -->"
	old := regexp.MustCompile(marker + `\r?\n(\|.*\n)*`)
	if !old.Match(page) {
		return fmt.Errorf("%s has no line %q", path, marker)
	}
	return os.WriteFile(path, old.ReplaceAllLiteral(page, []byte(marker+"\n"+table)), 0o644)
}
