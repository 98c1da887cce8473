package admin_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/admin"
	"github.com/fleetkit/fleetkit/fleet"
	"github.com/fleetkit/fleetkit/internal/integration/adminscene"
)

// call sends a request from this machine. A body that starts with a brace is JSON.
func call(h http.Handler, method, path, body string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, "http://localhost/"+path, strings.NewReader(body))
	r.RemoteAddr = "127.0.0.1:1234"
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if strings.HasPrefix(body, "{") {
		r.Header.Set("Content-Type", "application/json")
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func decode[T any](t *testing.T, w *httptest.ResponseRecorder) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &value), w.Body.String())
	return value
}

func filled(t *testing.T) *adminscene.Scene {
	t.Parallel()
	s := adminscene.Start(t)
	s.Fill()
	return s
}

func TestEveryPageIsServedAsHTMLAndJSONAndMarkupStaysText(t *testing.T) {
	s := filled(t)
	for name, path := range s.Pages() {
		page, data := call(s, "GET", path, ""), call(s, "GET", "api/"+path, "")
		require.Equal(t, http.StatusOK, page.Code, "%s: %s", name, page.Body)
		assert.NotContains(t, page.Body.String(), "<img", name)
		assert.Contains(t, page.Header().Get("Content-Security-Policy"), "default-src 'none'")
		assert.Equal(t, http.StatusOK, data.Code, name)
		assert.True(t, json.Valid(data.Body.Bytes()), name)
	}
	assert.Contains(t, call(s, "GET", s.Pages()["node"], "").Body.String(), "&lt;img src=x id=injected&gt;")
}

func TestTheOverviewLeadsWithWhatNeedsAttention(t *testing.T) {
	s := filled(t)
	require.NoError(t, s.Pool.Suspend(t.Context(), fleet.ProcessLaunch))
	require.NoError(t, s.Pool.SetDesired(t.Context(), 5))
	type alert struct{ Kind, Name, State string }
	assert.Equal(t,
		[]alert{
			{"association", "broken", "failed"},
			{"group", adminscene.Markup, "impeded"},
			{"group", "desktops", "impeded"},
			{"group", "web", "paused"},
			{"association", "patch", "paused"},
		},
		decode[struct{ Attention fleetkit.Page[alert] }](t, call(s, "GET", "api/overview", "")).Attention.Items)
	assert.Contains(t, call(s, "GET", "", "").Body.String(), "next attempt")
	assert.Contains(t, call(s, "GET", "?q=none", "").Body.String(), "Nothing that matches the filter")
}

func TestEveryLinkLeadsToAPage(t *testing.T) {
	s, links := filled(t), regexp.MustCompile(`<a [^>]*href="([a-z][^"]*)"`)
	for name, path := range s.Pages() {
		assert.NotContains(t, call(s, "GET", "api/"+path, "").Body.String(), `"Items":null`, name)
		for _, match := range links.FindAllStringSubmatch(call(s, "GET", path, "").Body.String(), -1) {
			link, _, _ := strings.Cut(html.UnescapeString(match[1]), "#")
			assert.Equal(t, http.StatusOK, call(s, "GET", link, "").Code, "%s links to %s", name, link)
		}
	}
}

func TestAFormThatFailedKeepsItsChoices(t *testing.T) {
	page := call(admin.Handler{Authorize: admin.Loopback}, "POST", "terminate", "name=g&instance=i&shrink=true")
	assert.Contains(t, page.Body.String(), `name="shrink" value="true" checked`)
}

func TestAHostNeedsOnlyTheManagersThatItHas(t *testing.T) {
	h := admin.Handler{Authorize: admin.Loopback}
	assert.Contains(t, call(h, "GET", "", "").Body.String(), "Nothing needs attention")
	assert.NotContains(t, call(h, "GET", "api/overview", "").Body.String(), "null")
	assert.JSONEq(t, `[]`, string(decode[struct{ Items json.RawMessage }](t, call(h, "GET", "api/scalers", "")).Items))
	assert.Equal(t, http.StatusNotFound, call(h, "GET", "group?name=g", "").Code)
	assert.Equal(t, http.StatusNotFound, call(h, "POST", "api/start-rollout", "name=a").Code)
}

func TestListsAreFilteredAndPaged(t *testing.T) {
	s := adminscene.Start(t)
	for i := range 150 {
		_, err := s.Groups.Put(t.Context(), fleet.Spec{Name: fmt.Sprintf("Pool-%03d", i), Max: 1})
		require.NoError(t, err)
	}
	list := func(query string) fleetkit.Page[fleet.Summary] {
		return decode[fleetkit.Page[fleet.Summary]](t, call(s, "GET", "api/groups?"+query, ""))
	}
	second := list("cursor=" + string(list("").Next))
	assert.Equal(t, []any{50, "Pool-100", fleetkit.Cursor("")}, []any{len(second.Items), second.Items[0].Name, second.Next})
	assert.Len(t, list("q=pool-14").Items, 10)
}

func TestAnActionIsDoneAndRecordedUnderItsActor(t *testing.T) {
	s := filled(t)
	for want, body := range map[int]string{5: "name=desktops&desired=5", 6: `{"name":"desktops","desired":6}`} {
		require.Equal(t, http.StatusOK, call(s, "POST", "api/set-capacity", body).Code)
		status, err := s.Pool.Status(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, status.Desired)
	}
	assert.Contains(t, call(s, "GET", "group?name=desktops&tab=activities", "").Body.String(), `capacity to 6 <span class="muted">by local operator`)

	stripped := http.StripPrefix("/a/b", s)
	assert.Equal(t, "group?done=retry-launches&name=desktops", call(stripped, "POST", "a/b/retry-launches", "name=desktops").Header().Get("Location"))
}

func TestBadRequestsChangeNothingAndSayWhy(t *testing.T) {
	s := filled(t)
	session, err := s.Pool.Session(t.Context(), "user-1")
	require.NoError(t, err)
	for _, c := range []struct {
		method, path, body string
		status             int
		says               string
	}{
		{"POST", "set-capacity", "name=desktops", 400, "desired: is required"},
		{"POST", "set-capacity", "name=desktops&desired=lots", 400, "desired:"},
		{"POST", "set-capacity", "name=desktops&desired=99", 400, "from 0 to 10"},
		{"POST", "set-capacity", "name=desktops&desired=1&desried=2", 400, "desried:"},
		{"POST", "set-capacity", "name=none&desired=1", 404, "none"},
		{"POST", "set-capacity", `{"name":["desktops"]}`, 400, "body:"},
		{"POST", "set-capacity", "name=" + strings.Repeat("x", 1<<20), 413, "too large"},
		{"POST", "terminate", "name=desktops&instance=" + session.Instance, 409, "busy"},
		{"POST", "terminate", "name=desktops&force=yes&instance=" + session.Instance, 400, "force:"},
		{"POST", "set-capacity", "name=desktops&desired=5&desired=6", 400, "more than once"},
		{"POST", "end-session", "name=desktops&session=none&generation=1", 404, "none"},
		{"POST", "end-session", fmt.Sprint("name=desktops&session=user-1&generation=", session.Generation+1), 409, "generation"},
		{"POST", "retry-rollout", "name=broken&nodes=,", 400, "is required"},
		{"POST", "cancel-rollout", "name=slow", 400, "execution: is required"},
		{"GET", "set-capacity?name=desktops&desired=1", "", 405, "POST"},
		{"PUT", "group?name=desktops", "", 405, "GET"},
		{"GET", "group?name=desktops&tab=spec", "", 400, "tab:"},
		{"GET", "put", "", 404, "put"},
	} {
		w := call(s, c.method, "api/"+c.path, c.body)
		assert.Equal(t, c.status, w.Code, c.path)
		assert.Contains(t, decode[struct{ Error string }](t, w).Error, c.says)
	}
	status, err := s.Pool.Status(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []int{4, 2}, []int{status.Desired, status.Pool.InUse})
}

func TestNothingIsServedWithoutAuthorization(t *testing.T) {
	s := filled(t)
	const act = "name=desktops&desired=9"
	assert.Equal(t, http.StatusInternalServerError, call(admin.Handler{Groups: s.Groups}, "GET", "api/groups", "").Code)
	assert.Equal(t, http.StatusForbidden, call(s, "POST", "set-capacity", act, "Sec-Fetch-Site", "cross-site").Code)
	assert.Equal(t, http.StatusForbidden, call(s, "GET", "", "", "X-Forwarded-For", "192.0.2.1").Code)

	readOnly := s.Handler
	readOnly.Authorize = func(_ *http.Request, access admin.Access) (string, error) {
		if access == admin.Act {
			return "", errors.New("viewers cannot act")
		}
		return "viewer", nil
	}
	assert.Equal(t, http.StatusOK, call(readOnly, "GET", "set-capacity?"+act, "").Code)
	assert.Contains(t, call(readOnly, "POST", "set-capacity", act).Body.String(), "viewers cannot act")
	status, err := s.Pool.Status(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 4, status.Desired)
}

func TestLoopbackChecksThePeerAndTheHost(t *testing.T) {
	for pair, allowed := range map[[2]string]bool{
		{"127.0.0.1:5", "localhost:8080"}: true, {"[::1]:5", "[::1]:8080"}: true, {"127.0.0.1:5", "127.0.0.1"}: true,
		{"192.0.2.1:5", "localhost"}: false, {"127.0.0.1:5", "example.com:8080"}: false, {"127.0.0.1:5", "localhost.example.com"}: false, {"", ""}: false,
	} {
		_, err := admin.Loopback(&http.Request{RemoteAddr: pair[0], Host: pair[1]}, admin.Read)
		assert.Equal(t, allowed, err == nil, pair)
	}
}
