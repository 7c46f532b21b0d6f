package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func readText(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func TestTheREADMEShowsTheMinimalProgramWhichRuns(t *testing.T) {
	t.Chdir("../..")
	_, body, _ := strings.Cut(readText(t, "examples/minimal/main.go"), "func main() {\n")
	body = regexp.MustCompile(`(?m)^\t|^}\n`).ReplaceAllString(body, "")
	require.Contains(t, readText(t, "README.md"), "```go\n"+body+"```")

	out, err := exec.Command("go", "run", "./examples/minimal").Output()
	require.NoError(t, err)
	require.Regexp(t, `queries +2 +1\nhits +1 +1\n`, string(out))
}

func TestLinksInTheDocsLeadToFiles(t *testing.T) {
	t.Chdir("../..")
	pages, err := filepath.Glob("docs/*.md")
	require.NoError(t, err)
	for _, page := range append(pages, "README.md", "ARCHITECTURE.md") {
		for _, link := range regexp.MustCompile(`\]\(([^:#)]+)[#)]`).FindAllStringSubmatch(readText(t, page), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), link[1]))
			require.NoError(t, err, page)
		}
	}
}
