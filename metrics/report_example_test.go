package metrics_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tierstat/tierstat/metrics"
	"github.com/tierstat/tierstat/tiering"
)

func ExampleReporter() {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{})
	if err != nil {
		log.Fatal(err)
	}
	var total metrics.Accumulator // or NewFileSink, NewJSONLinesSink, NewSlogSink
	reporter, err := metrics.NewReporter(tracker, &total, metrics.ReporterOptions{})
	if err != nil {
		log.Fatal(err)
	}

	tracker.PromotionAllocationFailed()

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	fmt.Println(reporter.Close(ctx), total.Stats().Value(metrics.AllocationFailures))
	// Output: <nil> 1
}

func ExampleReporterOptions() {
	sink := metrics.SinkFunc(func(_ context.Context, report metrics.Report) error {
		fmt.Println(report.Metadata)
		return nil
	})
	reporter, err := metrics.NewReporter(new(metrics.Accumulator), sink, metrics.ReporterOptions{
		Interval: time.Minute,
		Metadata: map[string]string{"engine": "0"},
		OnError:  func(err error) { log.Print(err) },
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reporter.Close(context.Background()))
	// Output:
	// map[engine:0]
	// <nil>
}

// What a sink refuses comes again.
func ExampleSinkFunc() {
	tracker, _ := tiering.NewMetricsTracker(tiering.Config{})
	outage := errors.New("the database is down")
	reporter, _ := metrics.NewReporter(tracker, metrics.SinkFunc(func(_ context.Context, report metrics.Report) error {
		fmt.Println("offered", report.Delta.Value(metrics.AllocationFailures))
		return outage
	}), metrics.ReporterOptions{Interval: time.Hour})

	tracker.PromotionAllocationFailed()
	fmt.Println(reporter.Flush(context.Background()))
	outage = nil
	tracker.PromotionAllocationFailed()
	fmt.Println(reporter.Close(context.Background()))
	// Output:
	// offered 1
	// tierstat reporter: the database is down
	// offered 2
	// <nil>
}

func ExampleSink() {
	sink := metrics.NewSlogSink(slog.New(slog.NewTextHandler(os.Stdout, nil)), slog.LevelInfo)
	_ = sink.Store(context.Background(), metrics.Report{Elapsed: time.Minute, Metadata: map[string]string{"engine": "0"}})
	// Output: level=INFO msg="tierstat report" elapsed=1m0s metadata.engine=0
}

func ExampleReport() {
	report := metrics.Report{Time: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), Elapsed: time.Second}
	_ = metrics.NewJSONLinesSink(os.Stdout).Store(context.Background(), report)
	// Output: {"version":1,"time":"2027-01-01T00:00:00Z","elapsed_ns":1000000000,"delta":{"version":1,"series":[]}}
}

func ExampleReadReports() {
	file, err := os.Open(filepath.Join("testdata", "report-v1.jsonl"))
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	var total metrics.Accumulator
	for report, err := range metrics.ReadReports(file) {
		if err != nil {
			log.Print(err)
			continue
		}
		total.Add(report.Delta)
	}
	fmt.Println(total.Stats().Tier(0).Hits, "hits")
	// Output: 8 hits
}

func ExampleLineError() {
	for _, err := range metrics.ReadReports(strings.NewReader("\n" + `{"version":1,"ti`)) {
		var broken metrics.LineError
		if errors.As(err, &broken) {
			fmt.Println("skipped line", broken.Line)
		}
	}
	// Output: skipped line 2
}
