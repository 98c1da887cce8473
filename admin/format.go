package admin

import (
	"fmt"
	"html/template"
	"maps"
	"net/url"
	"strings"
	"time"

	"github.com/fleetkit/fleetkit/ratecontrol"
)

var templateFuncs = template.FuncMap{
	"link": link, "duration": duration, "mark": markOf, "tail": tail,
	"list":      func(items ...string) []string { return items },
	"unlimited": func(n int) bool { return n == ratecontrol.Unlimited },
}

// link returns the relative URL of a page, given its parameters as names and values.
func link(page string, params ...any) string { return linkWith(page, url.Values{}, params) }

func linkWith(page string, query url.Values, params []any) string {
	for i := 0; i+1 < len(params); i += 2 {
		name, value := fmt.Sprint(params[i]), fmt.Sprint(params[i+1])
		query.Del(name)
		if value != "" {
			query.Set(name, value)
		}
	}
	if len(query) == 0 {
		return page
	}
	return page + "?" + query.Encode()
}

// Here returns the URL of this page with some parameters changed, from the first
// page of its listing unless a cursor is among them.
func (r *request) Here(params ...any) string {
	query := maps.Clone(r.Params)
	query.Del("cursor")
	query.Del("done")
	return linkWith(r.Page, query, params)
}

// When words a time as so long ago, or so soon.
func (r *request) When(t time.Time) string {
	switch d := r.Now.Sub(t); {
	case t.IsZero():
		return ""
	case d.Abs() < time.Second:
		return "now"
	case d < 0:
		return "in " + duration(-d)
	default:
		return duration(d.Truncate(time.Second)) + " ago"
	}
}

// duration words a length of time to about two figures.
func duration(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return "0 s"
	case d < time.Second:
		return fmt.Sprint(d.Milliseconds(), " ms")
	case d < 100*time.Second:
		return fmt.Sprintf("%.0f s", d.Seconds())
	case d < 100*time.Minute:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	default:
		return fmt.Sprintf("%.0f days", d.Hours()/24)
	}
}

// tail returns about the last n bytes of a text.
func tail(n int, text string) string {
	if len(text) <= n {
		return text
	}
	return "…" + strings.ToValidUTF8(text[len(text)-n:], "")
}

// mark is how a state is shown. The symbol says what the colour does.
type mark struct{ Text, Tone, Symbol string }

func markOf(state any) mark {
	text := fmt.Sprint(state)
	switch text {
	case "steady", "in-service", "succeeded", "ok", "active", "released":
		return mark{text, "good", "✓"}
	case "failed", "timed-out", "unknown", "lost", "stalled", "unhealthy", "firing", "rollback-failed":
		return mark{text, "bad", "✕"}
	case "impeded", "unreachable", "incomplete", "expired", "no-data", "no-targets", "rolled-back", "paused", "standby", "held", "missed":
		return mark{text, "warn", "!"}
	case "running", "in-progress", "changing", "rolling-back", "awaiting-launch-hooks", "awaiting-terminate-hooks", "terminating", "deleting":
		return mark{text, "busy", "▸"}
	case "pending", "queued", "waiting":
		return mark{text, "idle", "○"}
	default:
		return mark{text, "idle", "–"}
	}
}
