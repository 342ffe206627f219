// Package browser drives headless Chromium for tests of the page.
package browser

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/chromedp"

	"github.com/ingestd/ingestd/internal/test/testkit"
)

// Name is a host name for 127.0.0.1. A page there is not a secure context, as on a real network.
const Name = "ingest.internal"

// Tab is an open page. Its test fails if the page throws, or breaks its content security policy.
type Tab struct {
	t   testing.TB
	ctx context.Context
}

// Open starts Chromium, behind a prefix such as Namespace.Command(), at the size of a wall screen.
func Open(t testing.TB, url string, prefix ...string) *Tab {
	t.Helper()
	testkit.Need(t, "chromium")
	// The defaults turn off background connections, and the sandbox only for root.
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP "+Name+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.ModifyCmdFunc(func(command *exec.Cmd) {
			command.Args = slices.Concat(prefix, command.Args)
			command.Path, command.Err = exec.LookPath(command.Args[0])
			command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		}))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	var listening sync.WaitGroup
	t.Cleanup(func() {
		closeTab()
		stop()
		listening.Wait()
	})
	tab := &Tab{t, ctx}
	tab.Resize(1920, 1080)
	messages := chromedp.Console(ctx)
	listening.Go(func() {
		for message, err := range messages {
			switch {
			case err != nil: // the tab has closed
			case message.IsException() || strings.Contains(message.Text, "Content Security Policy"):
				t.Errorf("the page says: %s", message)
			default:
				t.Logf("the browser says: %s", message)
			}
		}
	})
	tab.Visit(url)
	return tab
}

// Visit loads another page, or the same one again.
func (b *Tab) Visit(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
}

func (b *Tab) do(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	testkit.Must(b.t, chromedp.Do(b.ctx, action))
}

// Resize sets the window's size in CSS pixels.
func (b *Tab) Resize(width, height int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, height))
}

// Press types keys, as package kb of chromedp names them.
func (b *Tab) Press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// Evaluate returns the value of a JavaScript expression.
func Evaluate[T any](b *Tab, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	testkit.Must(b.t, err)
	return value
}

// glance is Evaluate for a page that may be reloading itself, which gives the zero value.
func glance[T any](b *Tab, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	if refusal, isRefused := errors.AsType[*cdproto.Error](err); isRefused {
		b.t.Logf("the browser could not look: %s", refusal)
		return value
	}
	testkit.Must(b.t, err)
	return value
}

// Await waits until a JavaScript expression is true.
func (b *Tab) Await(expression string) {
	b.t.Helper()
	testkit.Eventually(b.t, expression, func() bool { return glance[bool](b, "Boolean("+expression+")") })
}

// AwaitText waits until what a CSS selector finds shows all the texts, in any case. The selector has no backquote.
func (b *Tab) AwaitText(selector string, texts ...string) {
	b.t.Helper()
	var shown string
	isShown := false
	defer func() {
		if !isShown {
			b.t.Logf("%s shows: %s", selector, shown)
		}
	}()
	testkit.Eventually(b.t, strings.Join(texts, " and "), func() bool {
		shown = strings.ToLower(glance[string](b, "document.querySelector(`"+selector+"`)?.innerText ?? ''"))
		isShown = !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(shown, strings.ToLower(text)) })
		return isShown
	})
}
