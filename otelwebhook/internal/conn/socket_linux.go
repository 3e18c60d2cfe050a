//go:build !386

package conn

import (
	"encoding/binary"
	"net/netip"
	"syscall"
	"time"
	"unsafe"
)

// This file asks the kernel about one TCP socket. Its system calls never block, and are
// raw because an ordinary one lets a busy scheduler run others first: the caller might
// then leave between our look and net/http's flush.

const (
	sockDiagByFamily = 20 // the type of both messages
	inetDiagInfo     = 2  // the attribute that holds a tcp_info
	tcpEstablished   = 1
	tcpCloseWait     = 8
	tcpListen        = 10

	requestSize = syscall.SizeofNlMsghdr + 56 // inet_diag_req_v2
	replySize   = syscall.SizeofNlMsghdr + 72 // inet_diag_msg, before its attributes
)

// spareSockets are netlink sockets. A call that finds none opens its own, so that no
// call waits for another.
var spareSockets = make(chan int, 8)

func askSocket(raw syscall.RawConn) (s socket) {
	err := raw.Control(func(fd uintptr) {
		var info [syscall.SizeofTCPInfo]byte
		size := uint32(len(info))
		_, _, errno := syscall.RawSyscall6(syscall.SYS_GETSOCKOPT, fd, syscall.IPPROTO_TCP, syscall.TCP_INFO,
			uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0) //nolint:gosec // A system call.
		if errno == 0 {
			s = parseTCPInfo(info[:])
		}
	})
	if err != nil {
		s.state = socketClosed
	}
	return s
}

func parseTCPInfo(info []byte) socket {
	since := func(field uintptr) time.Duration {
		return time.Duration(binary.NativeEndian.Uint32(info[field:])) * time.Millisecond
	}
	var layout syscall.TCPInfo
	s := socket{
		state:        socketClosed,
		sinceData:    since(unsafe.Offsetof(layout.Last_data_recv)),
		sinceSegment: since(unsafe.Offsetof(layout.Last_ack_recv)),
		sinceSent:    since(unsafe.Offsetof(layout.Last_data_sent)),
	}
	switch info[0] {
	case tcpEstablished:
		s.state = socketOpen
	case tcpCloseWait:
		s.state = socketHalfClosed
	}
	return s
}

// lookUpSocket finds a socket by its addresses, as sock_diag(7) describes. That needs
// no privilege, and no help from the server.
func lookUpSocket(local, remote netip.AddrPort) socket {
	here, there := local.Addr().Unmap(), remote.Addr().Unmap()
	var message [1024]byte
	host := binary.NativeEndian
	host.PutUint32(message[0:], requestSize)
	host.PutUint16(message[4:], sockDiagByFamily)
	host.PutUint16(message[6:], syscall.NLM_F_REQUEST)
	query := message[syscall.SizeofNlMsghdr:]
	query[0], query[1], query[2] = syscall.AF_INET6, syscall.IPPROTO_TCP, 1<<(inetDiagInfo-1)
	if here.Is4() {
		query[0] = syscall.AF_INET
	}
	host.PutUint32(query[4:], ^uint32(0)) // in any state
	binary.BigEndian.PutUint16(query[8:], local.Port())
	binary.BigEndian.PutUint16(query[10:], remote.Port())
	copy(query[12:28], here.AsSlice())
	copy(query[28:44], there.AsSlice())
	host.PutUint64(query[48:], ^uint64(0)) // with any cookie

	reply := exchange(&message)
	if len(reply) == 0 {
		return socket{}
	}
	found := len(reply) >= replySize && host.Uint16(reply[4:]) == sockDiagByFamily
	if !found || reply[syscall.SizeofNlMsghdr+1] == tcpListen {
		return socket{state: socketMissing}
	}
	return parseSocket(reply)
}

func parseSocket(reply []byte) socket {
	host := binary.NativeEndian
	for rest := reply[replySize:]; len(rest) >= syscall.SizeofRtAttr; {
		size := int(host.Uint16(rest))
		if size < syscall.SizeofRtAttr || size > len(rest) {
			break
		}
		if info := rest[syscall.SizeofRtAttr:size]; host.Uint16(rest[2:]) == inetDiagInfo && len(info) >= syscall.SizeofTCPInfo {
			return parseTCPInfo(info)
		}
		rest = rest[min((size+3)&^3, len(rest)):]
	}
	if reply[syscall.SizeofNlMsghdr+1] == tcpEstablished {
		return socket{}
	}
	return socket{state: socketMissing} // Only a trace of it is left, as in TIME_WAIT.
}

// exchange sends the request in message, and returns the reply in its place, or nothing.
// The kernel replies during the write.
func exchange(message *[1024]byte) []byte {
	var fd int
	select {
	case fd = <-spareSockets:
	default:
		var err error
		fd, err = syscall.Socket(syscall.AF_NETLINK, syscall.SOCK_DGRAM|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, syscall.NETLINK_INET_DIAG)
		if err != nil {
			return nil
		}
	}
	n, _, errno := syscall.RawSyscall6(syscall.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(message)), requestSize, 0, 0, 0) //nolint:gosec // A system call.
	if errno == 0 {
		n, _, errno = syscall.RawSyscall6(syscall.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(message)), uintptr(len(message)), 0, 0, 0) //nolint:gosec // The same.
	}
	if errno != 0 {
		_ = syscall.Close(fd) // It may hold a reply, which the next call would take for its own.
		return nil
	}
	select {
	case spareSockets <- fd:
	default:
		_ = syscall.Close(fd)
	}
	return message[:n]
}
