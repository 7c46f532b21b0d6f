package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/require"
)

// savedDashboard is the part of the committed JSON that holds queries.
type savedDashboard struct {
	Panels []struct {
		Title       string
		Targets     []struct{ Expr, LegendFormat string }
		FieldConfig struct{ Defaults struct{ Unit string } }
	}
	Templating struct {
		List []struct{ Name, Type, Query, Regex, AllValue string }
	}
}

func loadDashboard(t *testing.T) (board savedDashboard) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(readFile(t, "dashboard.json")), &board))
	return board
}

// expand fills in variables as Grafana does; those not chosen are at All.
func (d savedDashboard) expand(query string, chosen map[string]string) string {
	return os.Expand(query, func(name string) string {
		if value, ok := chosen[name]; ok {
			return value
		}
		if name == "1" || name == "2" { // a group of label_replace, which Grafana leaves alone
			return "$" + name
		}
		for _, v := range d.Templating.List {
			if v.Name == name {
				return v.AllValue
			}
		}
		return `"undefined variable` // no query parses with this in it
	})
}

// query returns one of a panel's queries, expanded.
func (d savedDashboard) query(title string, number int, chosen map[string]string) (string, error) {
	for _, p := range d.Panels {
		if p.Title == title {
			return d.expand(p.Targets[number].Expr, chosen), nil
		}
	}
	return "", fmt.Errorf("no panel is called %q", title)
}

func TestPanelsAreRightForAMixedFleet(t *testing.T) {
	t.Parallel()
	board := loadDashboard(t)
	queryOf := func(title string, number ...int) (string, error) {
		return board.query(title, append(number, 0)[0], map[string]string{"__rate_interval": "5m", "__range": "20m"})
	}
	picked := func(title, variable, value string) (string, error) {
		return board.query(title, 0, map[string]string{"__rate_interval": "5m", "__range": "20m", variable: value})
	}
	for _, name := range []string{"panels.yml", "fleet.yml"} {
		cases, err := template.New("").Funcs(template.FuncMap{"panel": queryOf, "picked": picked}).Parse(readFile(t, "testdata/"+name+".tmpl"))
		require.NoError(t, err)
		var text strings.Builder
		require.NoError(t, cases.Execute(&text, nil))
		file := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.WriteFile(file, []byte(text.String()), 0o600))
		promtool(t, "test", "rules", file)
	}
}
