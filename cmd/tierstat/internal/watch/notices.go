package watch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tierstat/tierstat/kvevents"
)

// maxNames is the most engines that one notice names.
const maxNames = 8

const eventsAlone = "With events alone, loads are inferred, and shares are of the blocks that the GPU lacked. An engine's http:// address adds its hit rate."

// notices say what watch cannot see, and how to mend that. Engines with the same trouble share one.
func (w *watcher) notices() []string {
	var formats []string
	names := map[string][]string{}
	add := func(name, before, after string) {
		format := before + "\x00" + after
		if names[format] == nil {
			formats = append(formats, format)
		}
		names[format] = append(names[format], name)
	}
	for _, s := range w.services {
		if trouble := s.state(); trouble != nil {
			add(s.String(), "", fmt.Sprintf(": %v.", trouble))
		}
	}
	for _, t := range w.targets.all() {
		if _, trouble := t.state(); trouble != nil {
			add(t.String(), "No token counts from ", fmt.Sprintf(", as /metrics cannot be read: %v.", trouble))
		}
		if t.noEvents != "" {
			add(t.String(), "No events are followed for ", ": "+t.noEvents+".")
		} else if t.events.network == "unix" && len(t.ranks()) > 1 {
			add(t.String(), "Only the first rank's events are followed for ", ": the others need a TCP port at -events.")
		}
	}
	for _, s := range w.sources.all() {
		if why := s.whySilent(); why != "" {
			add(s.String(), "No events yet from ", ". "+why)
		}
	}
	notices := slices.Clone(w.warnings)
	for _, format := range formats {
		listed := strings.Join(names[format][:min(len(names[format]), maxNames)], ", ")
		if more := len(names[format]) - maxNames; more > 0 {
			listed += fmt.Sprintf(" and %d more", more)
		}
		notices = append(notices, strings.Replace(format, "\x00", listed, 1))
	}
	return notices
}

// whySilent says what to check if no batch has arrived.
func (s *source) whySilent() string {
	if s.heard.Load() {
		return ""
	}
	if s.connections.Load() > 0 {
		return "The publisher is connected. An idle engine sends none, nor does one with prefix caching off."
	}
	const adds = "They add why tokens were computed, what each tier holds, and what other sizes would hit. "
	const elsewhere = ". If it publishes on another port, give -events; if it connects to a router, give it a replay_endpoint, and watch -replay."
	if s.target != nil {
		switch kind, _ := s.target.state(); kind {
		case kvevents.VLLM:
			return adds + "Start vLLM with " + vllmFlag + elsewhere
		case kvevents.SGLang:
			return adds + "Start SGLang with " + sglangFlag + elsewhere
		}
	}
	return "An engine publishes on port 5557, plus its rank, when started with " + vllmFlag + " (vLLM) or " + sglangFlag + " (SGLang)."
}
