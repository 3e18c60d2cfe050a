//go:build !linux || 386

package conn

import (
	"net/netip"
	"syscall"
)

func askSocket(syscall.RawConn) socket { return socket{} }

func lookUpSocket(_, _ netip.AddrPort) socket { return socket{} }
