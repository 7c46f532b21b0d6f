// Command compare times tierstat beside its peers and prints Markdown tables.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tierstat/tierstat/bench/race"
)

func main() {
	log.SetFlags(0)
	var names []string
	for _, table := range race.Tables() {
		names = append(names, table.Name)
	}
	names = append(names, holdUps)
	known := strings.Join(names, ", ")
	tables := flag.String("table", "", "run only the tables with these `names`, separated by commas: "+known)
	only := flag.String("only", "", "run only the rows whose table title or name matches this `regexp`")
	update := flag.String("update", "", "also replace each table that was run in this Markdown `file`")
	rounds := flag.Int("rounds", 7, "rounds to take the median of")
	slice := flag.Duration("slice", 20*time.Millisecond, "time for each contender in each round")
	flag.Parse()
	wanted, err := regexp.Compile(*only)
	switch {
	case err != nil:
		log.Fatalf("-only: %v", err)
	case *only != "" && *update != "":
		log.Fatal("-update replaces whole tables; choose them with -table, not -only")
	case *rounds < 1 || *slice <= 0 || flag.NArg() > 0:
		flag.Usage()
		os.Exit(2)
	}
	chosen := names
	if *tables != "" {
		chosen = strings.Split(*tables, ",")
	}
	if i := slices.IndexFunc(chosen, func(name string) bool { return !slices.Contains(names, name) }); i >= 0 {
		log.Fatalf("-table: there is no %q; the tables are %s", chosen[i], known)
	}

	fmt.Printf("%s %s/%s, %d cores; median of %d rounds of %v\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), *rounds, *slice)
	show := func(name, title string, write func(io.Writer)) {
		fmt.Printf("\n### %s\n\n", title)
		var text strings.Builder
		write(io.MultiWriter(os.Stdout, &text))
		if *update != "" {
			if err := replaceTable(*update, name, text.String()); err != nil {
				log.Fatalf("-update: %v", err)
			}
		}
	}
	for _, table := range race.Tables() {
		if !slices.Contains(chosen, table.Name) {
			continue
		}
		races := slices.DeleteFunc(table.Races(), func(r race.Race) bool { return !wanted.MatchString(table.Title + ": " + r.Name) })
		if len(races) > 0 {
			show(table.Name, table.Title, func(w io.Writer) { writeRaces(w, races, *rounds, *slice) })
		}
	}
	if title := "The slowest recording call during each read, µs"; slices.Contains(chosen, holdUps) && wanted.MatchString(title) {
		show(holdUps, title, func(w io.Writer) { writeHoldUps(w, *slice*time.Duration(10*(*rounds))) })
	}
}
