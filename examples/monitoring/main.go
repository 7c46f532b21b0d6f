// Command monitoring writes the recording rules, the alerts and the Grafana
// dashboard into the current folder. Their queries take the names of the series
// from the catalog. Run it with
//
//	go generate ./examples/monitoring
package main

//go:generate go run .

import (
	"log"
	"os"
)

// files are what the command writes, by name.
var files = map[string]func() ([]byte, error){
	"rules.yml":      func() ([]byte, error) { return ruleFile("tierstat", recordings()) },
	"alerts.yml":     func() ([]byte, error) { return ruleFile("tierstat-alerts", alerts()) },
	"dashboard.json": dashboardFile,
}

func main() {
	for name, generate := range files {
		content, err := generate()
		if err == nil {
			err = os.WriteFile(name, content, 0o644)
		}
		if err != nil {
			log.Fatalf("%s: %v", name, err)
		}
	}
}
