package browsertest

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/internal/integration/adminscene"
)

func TestEveryPageFitsItsWindowAndMarkupStaysText(t *testing.T) {
	s, b := adminscene.Start(t), openBrowser(t)
	look := func(name, path string) {
		b.eachLayout(name, s.URL+path, func() {
			assert.True(t, evaluate[bool](b, "document.documentElement.scrollWidth <= innerWidth"), "%s scrolls sideways", name)
			assert.True(t, evaluate[bool](b, `getComputedStyle(document.querySelector("main")).display == "grid"`), "%s has no style", name)
			assert.True(t, evaluate[bool](b, `!document.getElementById("injected") && document.scripts.length == 1`), name)
		})
	}
	look("empty-overview", "")
	look("empty-groups", "groups")
	look("error", "group?name=none")
	s.Fill()
	for name, path := range s.Pages() {
		look(name, path)
	}
	look("confirm", "override-bounds?name="+url.QueryEscape(adminscene.Markup))
	for _, name := range []string{"overview", "sessions", "line", "node"} {
		b.do(chromedp.Navigate(s.URL + s.Pages()[name]))
		assert.Contains(t, b.text(), adminscene.Markup, name)
	}
}

func TestAPageUpdatesWithoutLosingScrollFocusSelectionOrTyping(t *testing.T) {
	s, b := adminscene.Start(t), openBrowser(t)
	put := func(name string) {
		_, err := s.Groups.Put(t.Context(), fleet.Spec{Name: name, Max: 1})
		require.NoError(t, err)
	}
	for i := range 60 {
		put(fmt.Sprint("group-", i))
	}
	b.do(chromedp.Navigate(s.URL), chromedp.SendKeys("input[name=q]", "half"), script("scrollTo(0, 300)"))
	put("z-later")
	b.await(`document.body.innerText.includes("z-later")`)
	assert.Equal(t, []any{"half", 300.0}, evaluate[[]any](b, "[document.activeElement.value, scrollY]"))

	b.do(chromedp.Focus(`a[href$="group-5"]`))
	b.do(script("getSelection().selectAllChildren(document.activeElement)"))
	put("a-earlier")
	b.await(`document.querySelector("tbody th").innerText == "a-earlier"`)
	assert.Equal(t, "group-5", evaluate[string](b, "getSelection().toString()"))
	b.follow(chromedp.KeyEvent(kb.Enter))
	assert.Equal(t, "group-5 · fleetkit", evaluate[string](b, "document.title"))
}

func TestEveryActionIsConfirmedDoneAndRecorded(t *testing.T) {
	s, b := adminscene.Start(t), openBrowser(t)
	s.Fill()
	desktops, web, starved := "group?name=desktops", "group?name=web", "group?name="+url.QueryEscape(adminscene.Markup)
	for _, c := range []struct {
		page, action string
		typed        map[string]string
		recorded     string
	}{
		{"association?name=patch", "approve-wave", nil, "approve"},
		{"association?name=slow", "pause-rollout", nil, "pause"},
		{"association?name=slow", "set-concurrency", map[string]string{"limit": "2"}, "concurrency"},
		{"association?name=slow", "resume-rollout", nil, "resume"},
		{"association?name=slow", "cancel-rollout", nil, "cancel"},
		{"association?name=broken", "retry-rollout", nil, "retry"},
		{"association?name=slow&tab=non-compliant", "retry-node", nil, "retry"},
		{"association?name=patch", "start-rollout", nil, "start"},

		{desktops, "set-capacity", map[string]string{"desired": "6"}, "capacity to 6"},
		{desktops, "override-bounds", map[string]string{"min": "5", "max": "7", "for": "1h", "reason": adminscene.Markup}, "with 5 to 7"},
		{desktops, "clear-override", nil, "Ending the override"},
		{desktops, "suspend", nil, "suspended processes"},
		{desktops, "resume", nil, "suspended processes"},
		{desktops, "cordon", nil, "Cordoning"},
		{desktops, "uncordon", nil, "Uncordoning"},
		{desktops, "standby", map[string]string{"reason": "a look"}, "in standby"},
		{desktops, "exit-standby", nil, "to service"},
		{desktops, "drain-zone", map[string]string{"reason": "maintenance"}, "Draining"},
		{desktops, "undrain-zone", nil, "returning to zone"},
		{desktops + "&tab=sessions", "end-session", nil, "Ending session"},
		{starved, "retry-launches", nil, "retrying launches"},
		{starved + "&tab=line", "withdraw-wait", nil, "Withdrawing"},
		{web, "resume-refresh", nil, "resuming the refresh"},
		{web, "cancel-refresh", nil, "cancelled it"},
		{web, "terminate", nil, "Terminating"},
		{web, "start-refresh", nil, "started a refresh"},
	} {
		link := fmt.Sprintf(`document.querySelector('a[href^="%s?"]')`, c.action)
		history := s.URL + strings.Split(c.page, "&")[0] + map[bool]string{true: "&tab=activities", false: "&tab=actions"}[strings.HasPrefix(c.page, "group")]
		records := fmt.Sprintf(`[...document.querySelectorAll("tbody tr")].filter(row => row.innerText.includes("local operator") && row.innerText.toLowerCase().includes(%q)).length`, strings.ToLower(c.recorded))
		b.do(chromedp.Navigate(history))
		before := evaluate[int](b, records)

		b.do(chromedp.Navigate(s.URL + c.page))
		b.await(link)
		b.follow(script(link + ".click()"))
		require.Contains(t, b.text(), "recorded under the name local operator", c.action)
		for name, value := range c.typed {
			b.do(chromedp.SetValue(fmt.Sprintf("input[name=%q]", name), value))
		}
		b.follow(chromedp.Click("form button"))
		require.Contains(t, b.text(), "✓ Done", c.action)

		b.do(chromedp.Navigate(history))
		assert.Greater(t, evaluate[int](b, records), before, "%s is not recorded:\n%s", c.action, b.text())
	}
}
