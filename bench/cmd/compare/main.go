// Command compare times tierstat beside its peers and prints Markdown tables.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tierstat/tierstat/bench"
)

func main() {
	log.SetFlags(0)
	only := flag.String("only", "", "run the rows whose table title or name matches this `regexp`")
	rounds := flag.Int("rounds", 7, "rounds to take the median of")
	slice := flag.Duration("slice", 50*time.Millisecond, "time for each contender in each round")
	flag.Parse()
	wanted, err := regexp.Compile(*only)
	if err != nil {
		log.Fatalf("-only: %v", err)
	}
	if *rounds < 1 || *slice <= 0 || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}

	fmt.Printf("%s %s/%s, %d cores; median of %d rounds of %v\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), *rounds, *slice)
	for _, table := range bench.Tables() {
		races := slices.DeleteFunc(table.Races, func(r bench.Race) bool { return !wanted.MatchString(table.Title + ": " + r.Name) })
		if len(races) == 0 {
			continue
		}
		header := []string{"", "Cores"}
		for _, c := range races[0].Contenders {
			header = append(header, c.Name)
		}
		printHeader(table.Title, append(header, "Speed-up", "Target"))
		for _, race := range races {
			printRace(race, race.Run(*rounds, *slice))
		}
	}
	if title := "The slowest recording call during each read, µs"; wanted.MatchString(title) {
		printHoldUps(title, *slice*time.Duration(10*(*rounds)))
	}
}

func printHoldUps(title string, duration time.Duration) {
	printHeader(title, []string{"", "Reads", "Median", "99%", "Longest"})
	for name, slowest := range bench.HoldUps(duration) {
		cells := []string{name, fmt.Sprint(len(slowest))}
		for _, percent := range []int{50, 99, 100} {
			cells = append(cells, fmt.Sprintf("%.1f", slowest[(len(slowest)-1)*percent/100].Seconds()*1e6))
		}
		printRow(cells)
	}
}

func printHeader(title string, cells []string) {
	fmt.Printf("\n### %s\n\n", title)
	printRow(cells)
	fmt.Println("|---" + strings.Repeat("|--:", len(cells)-1) + "|")
}

func printRace(race bench.Race, times []float64) {
	cells := []string{race.Name, fmt.Sprint(race.Cores)}
	for _, t := range times {
		digits := 1
		if t >= 100 {
			digits = 0
		}
		cells = append(cells, fmt.Sprintf("%.*f", digits, t))
	}
	speedUp, target := slices.Min(times[1:])/times[0], fmt.Sprintf("%gx", race.Target)
	if speedUp < race.Target {
		target += ", missed"
	}
	printRow(append(cells, fmt.Sprintf("**%.2fx**", speedUp), target))
}

func printRow(cells []string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }
