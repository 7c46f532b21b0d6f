// Package browsertest opens pages in Chromium. It is in this module so that the
// library's own needs no browser driver.
package browsertest

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/tierstat/tierstat/internal/testkit/testenv"
)

// Tab is a browser's tab, which closes with the test.
type Tab struct {
	context.Context
	mu                    sync.Mutex
	requested, complaints []string
}

// Open starts a browser that can reach only this machine.
func Open(t *testing.T) *Tab {
	t.Helper()
	browser := testenv.Program(t, "chromium", "chromium", "chromium-browser", "google-chrome")
	// The defaults turn off background networking, and the sandbox for root alone.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(browser), chromedp.DisableGPU, chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 2*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	tab := &Tab{Context: ctx}
	require.NoError(t, chromedp.Listen(ctx, tab.note))
	return tab
}

func (tab *Tab) note(event any) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, "data:") {
			tab.requested = append(tab.requested, e.Request.URL)
		}
	case *log.EventEntryAdded:
		if e.Entry.Source != "network" {
			tab.complaints = append(tab.complaints, e.Entry.Text)
		}
	case *runtime.EventExceptionThrown:
		tab.complaints = append(tab.complaints, e.ExceptionDetails.Text)
	}
}

// Seen returns the addresses that the tab has asked for, and what the browser has
// complained of, such as a script's error or a breach of the page's policy.
func (tab *Tab) Seen() (requested, complaints []string) {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	return slices.Clone(tab.requested), slices.Clone(tab.complaints)
}

// Value returns the value of a JavaScript expression.
func Value[T any](t *testing.T, tab *Tab, expression string) T {
	t.Helper()
	value, err := chromedp.Run(tab, chromedp.Evaluate[T](expression))
	require.NoError(t, err, expression)
	return value
}
