// Package loopback tells the addresses of this machine from others.
package loopback

import (
	"net"
	"net/netip"
	"strings"
)

// Is reports whether HOST or HOST:PORT can only mean this machine. It asks no name server.
func Is(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback()
	}
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
}
