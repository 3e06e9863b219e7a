package server

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
)

// ErrNeedsKey marks an address other than loopback, when there is no key.
var ErrNeedsKey = errors.New("it needs an API key")

// Check returns an error if the options do not suit a listener's address.
func (o Options) Check(address net.Addr) error {
	if tcp, isTCP := address.(*net.TCPAddr); isTCP && !tcp.IP.IsLoopback() && o.APIKey == "" {
		return fmt.Errorf("other machines can reach %v, so %w", address, ErrNeedsKey)
	}
	if o.ImageDir != "" {
		root, err := os.OpenRoot(o.ImageDir)
		if err != nil {
			return err
		}
		return root.Close()
	}
	return nil
}

// guarded keeps other sites' pages out, and turns an error or a panic into OpenAI's shape.
func (s *Server) guarded(h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		err := s.checkSite(r)
		if err == nil {
			err = caught(func() error { return h(w, r) })
		}
		if err != nil {
			s.explain(r.Context(), err).write(w)
		}
	}
}

// checkSite refuses a page that calls from elsewhere, or whose own name has been pointed at this machine.
func (s *Server) checkSite(r *http.Request) error {
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	if _, notAnAddress := netip.ParseAddr(host); notAnAddress != nil && host != "localhost" && !listed(s.Hosts, host) {
		return refuse(http.StatusForbidden, "unknown_host", "this server does not answer to the name %.100q; --allow-host adds one", host)
	}
	origin := r.Header.Get("Origin")
	page, err := url.Parse(origin)
	if origin != "" && (err != nil || !strings.EqualFold(page.Host, r.Host)) {
		return refuse(http.StatusForbidden, "foreign_origin", "pages of %.100q may not use this server", origin)
	}
	return nil
}

func listed(hosts []string, host string) bool {
	return slices.ContainsFunc(hosts, func(known string) bool { return known == "*" || strings.EqualFold(known, host) })
}

func (s *Server) keyed(h handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if s.APIKey != "" && (!strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare([]byte(key), []byte(s.APIKey)) != 1) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			return refuse(http.StatusUnauthorized, "invalid_api_key", "the API key is missing or wrong; send it as 'Authorization: Bearer KEY'")
		}
		return h(w, r)
	}
}
