package page_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/tierstat/tierstat/metrics/page"
	"github.com/tierstat/tierstat/tiering"
)

func ExampleNewHandler() {
	tracker, err := tiering.NewMetricsTracker(tiering.Config{PrimaryChunks: 1000})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	mux := http.NewServeMux()
	mux.Handle("/debug/cache", page.NewHandler(ctx, tracker, page.Options{Title: "llama on gpu-7"}))

	request := tracker.NewRequest(ctx)
	request.Served(tiering.Reuse{Tokens: 1000, Tiers: []int{625}})
	request.Finish()

	answer := httptest.NewRecorder()
	mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/debug/cache?window=1h", nil))
	fmt.Println(answer.Code, strings.Contains(answer.Body.String(), "62.5%"))
	// Output: 200 true
}
