package metrics_test

import (
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/metrics"
)

var update = flag.Bool("update", false, "rewrite the generated parts of docs/metrics.md")

const (
	vllmPrefix     = "vllm:kv_offload_"
	docPath        = "../docs/metrics.md"
	generatedBegin = "<!-- Generated from metrics/catalog.go by: go test ./metrics -run Doc -update -->\n"
	generatedEnd   = "<!-- End of the generated part. -->\n"
)

func catalogAsMarkdown() string {
	var doc, bounds strings.Builder
	for _, group := range []struct{ title, prefix string }{{"vLLM's series", vllmPrefix}, {"tierstat's own series", "tierstat_"}} {
		fmt.Fprintf(&doc, "\n## %s\n\nEach name starts with `%s`.\n\n| Name | Type | Tiers | Other label | Meaning |\n|---|---|---|---|---|\n", group.title, group.prefix)
		for _, m := range metrics.Catalog() {
			row := m.Describe()
			name, inGroup := strings.CutPrefix(row.Name, group.prefix)
			if !inGroup {
				continue
			}
			label := ""
			if row.Label != "" {
				label = "`" + row.Label + "`"
			}
			if row.Variants != nil {
				label += ": " + strings.Join(row.Variants, ", ")
			}
			help := row.Help
			if row.Appears != "" {
				help += " Appears with " + row.Appears + "."
			}
			fmt.Fprintf(&doc, "| `%s` | %s | %s | %s | %s |\n", name, row.Kind, row.Tiers, label, help)
			if row.Kind == metrics.KindHistogram {
				var seconds []string
				for _, bound := range row.Bounds {
					seconds = append(seconds, strconv.FormatFloat(bound.Seconds(), 'f', -1, 64))
				}
				fmt.Fprintf(&bounds, "| `%s` | %s |\n", name, strings.Join(seconds, ", "))
			}
		}
	}
	return doc.String() + "\n## Buckets\n\n| Histogram | Bounds, in seconds |\n|---|---|\n" + bounds.String() + "\n"
}

func TestTheDocListsTheCatalog(t *testing.T) {
	file, err := os.ReadFile(docPath)
	require.NoError(t, err)
	doc := strings.ReplaceAll(string(file), "\r\n", "\n")
	before, rest, _ := strings.Cut(doc, generatedBegin)
	_, after, _ := strings.Cut(rest, generatedEnd)
	want := before + generatedBegin + catalogAsMarkdown() + generatedEnd + after
	if *update {
		require.NoError(t, os.WriteFile(docPath, []byte(want), 0o644))
		return
	}
	require.Equal(t, want, doc, "run: go test ./metrics -run Doc -update")
	for _, m := range metrics.Catalog() {
		require.Contains(t, doc, strings.TrimPrefix(strings.TrimPrefix(m.String(), vllmPrefix), "tierstat_"))
	}
	for _, kind := range metrics.Misuse.Describe().Variants {
		require.Contains(t, after, "| `"+kind+"` |", "each kind of misuse is explained")
	}
}

func TestChangingADescriptionLeavesTheCatalogAlone(t *testing.T) {
	metrics.PromotionLatency.Describe().Bounds[0] = 0
	metrics.PromotionLatency.Describe().Variants[0] = ""
	require.NotZero(t, metrics.PromotionLatency.Describe().Bounds[0])
	require.Equal(t, "success", metrics.PromotionLatency.Describe().Variants[0])
}
