package browsertest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/internal/testenv"
)

var screenshots = flag.String("screenshots", "", "`directory` to save a picture of each page in")

// browser is one tab of a Chromium that lasts as long as the test.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium", "apt-get install chromium")), chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	require.NoError(t, chromedp.Do(ctx))
	return browser{t, ctx}
}

type step = chromedp.Action[chromedp.Void]

func run[T any](b browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return result
}

func (b browser) do(steps ...step) {
	b.t.Helper()
	run(b, chromedp.Steps(steps...))
}

func script(statement string) step { return chromedp.Evaluate[chromedp.Void](statement) }

// follow does something that loads another page, and waits for that.
func (b browser) follow(steps ...step) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	_, err := chromedp.RunResponse(ctx, steps...)
	require.NoError(b.t, err)
}

func evaluate[T any](b browser, expression string) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](expression))
}

func (b browser) text() string { return evaluate[string](b, "document.body.innerText") }

// await waits, without reloading, until an expression is true.
func (b browser) await(expression string) {
	b.t.Helper()
	require.Eventually(b.t, func() bool { return evaluate[bool](b, "Boolean("+expression+")") }, time.Minute, 50*time.Millisecond, expression)
}

// eachLayout shows a page wide and light, and then narrow and dark.
func (b browser) eachLayout(name, url string, check func()) {
	for _, layout := range []struct {
		width  int64
		scheme string
	}{{1280, "light"}, {375, "dark"}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: layout.scheme}},
		})
		require.NoError(b.t, err)
		b.do(chromedp.EmulateViewport(layout.width, 700), chromedp.Navigate(url))
		check()
		if *screenshots != "" {
			picture := run(b, chromedp.FullScreenshot(100))
			require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%s.png", layout.scheme, name)), picture, 0o644))
		}
	}
}
