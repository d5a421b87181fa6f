package console

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

// browser is one tab of headless Chromium, pointed at a console.
type browser struct {
	*testing.T
	ctx  context.Context
	base string
}

// startBrowser fails the test at its end if a script threw or the content security policy was broken.
func startBrowser(t *testing.T, base string) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Tool(t, "chromium", "chromium")), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.WSURLReadTimeout(harness.Patience), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stopChromium := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopChromium)
	ctx, closeTab := chromedp.NewContext(ctx)
	require.NoError(t, chromedp.Do(ctx))

	messages, complaints := chromedp.Console(ctx), make(chan []string)
	go func() {
		var found []string
		for message, err := range messages {
			if err != nil {
				break
			}
			// Some pages are meant to answer with an error status, and a dialog's autofocus is not meant for the page's load.
			if !strings.HasPrefix(message.Text, "Failed to load resource") && !strings.HasPrefix(message.Text, "Autofocus processing was blocked") {
				found = append(found, message.Text)
			}
		}
		complaints <- found
	}()
	t.Cleanup(func() {
		closeTab()
		require.Empty(t, <-complaints)
	})
	return browser{t, ctx, base}
}

func (b browser) step(name string, step func(b browser)) {
	b.Run(name, func(t *testing.T) { step(browser{t, b.ctx, b.base}) })
}

func run[T any](b browser, action chromedp.Action[T]) T {
	b.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(b, err)
	return result
}

func (b browser) open(path string) {
	b.Helper()
	run(b, chromedp.Navigate(b.base+path))
}

// signIn starts a session with the token, and lands on the overview.
func (b browser) signIn(token string) {
	b.Helper()
	b.open("/login#token=" + token)
	b.wait(`document.querySelector(".who")`)
}

// refused waits for a form to say, in itself, why it was refused.
func (b browser) refused(form, reason string) {
	b.Helper()
	b.see(form+" .refusal", reason)
}

// value is what a field holds.
func (b browser) value(selector string) string {
	b.Helper()
	return run(b, chromedp.Evaluate[string](fmt.Sprintf(`document.querySelector(%q).value`, selector)))
}

// wait polls an expression, through any navigations, until it is true.
func (b browser) wait(format string, args ...any) {
	b.Helper()
	expression := fmt.Sprintf(format, args...)
	harness.Eventually(b, expression, func() bool {
		done, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+expression+`)`))
		return err == nil && done
	})
}

func (b browser) see(selector, text string) {
	b.Helper()
	b.wait(`document.querySelector(%q)?.innerText.includes(%q)`, selector, text)
}

func (b browser) has(selector string) bool {
	b.Helper()
	return run(b, chromedp.Evaluate[bool](fmt.Sprintf(`document.querySelector(%q) !== null`, selector)))
}

// keys works an element from the keyboard, which is how these tests do everything.
func (b browser) keys(selector, keys string) {
	b.Helper()
	b.wait(`(el => (el?.focus(), el && el === document.activeElement))(document.querySelector(%q))`, selector)
	run(b, chromedp.KeyEvent(keys))
}

func (b browser) press(selector string) {
	b.Helper()
	b.keys(selector, "\r")
}

// photograph saves the page in $OUTRIGGER_SCREENSHOTS, if that is set.
func (b browser) photograph(name string) {
	if dir := os.Getenv("OUTRIGGER_SCREENSHOTS"); dir != "" {
		require.NoError(b, os.WriteFile(filepath.Join(dir, name+".png"), run(b, chromedp.FullScreenshot(100)), 0o644))
	}
}
