package admin

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
)

// Access is what a request would do.
type Access string

// The kinds of access.
const (
	// Read shows specs, labels and the output of commands.
	Read Access = "read"
	// Act changes something.
	Act Access = "act"
)

// Loopback authorizes a browser or script on this machine, as "local operator".
// It checks the peer, and also the Host header, which a page from elsewhere cannot
// forge by pointing its own name at this machine. It refuses a request that says
// it was forwarded; do not put it behind a proxy, whose requests all look local.
func Loopback(r *http.Request, _ Access) (actor string, err error) {
	peer, _, _ := net.SplitHostPort(r.RemoteAddr)
	host := (&url.URL{Host: r.Host}).Hostname()
	switch {
	case !isLoopback(peer), r.Header.Get("Forwarded") != "", r.Header.Get("X-Forwarded-For") != "":
		return "", errors.New("this page is served only to this machine")
	case host != "localhost" && !isLoopback(host):
		return "", errors.New("this page is served only as localhost or a loopback address")
	}
	return "local operator", nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback()
}
