package conn

import (
	"context"
	"net"
	"net/http"
	"testing"
)

// BenchmarkAskingTheKernel is what a call over a real connection pays on top.
func BenchmarkAskingTheKernel(b *testing.B) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	defer listener.Close()
	conn, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	if err != nil {
		b.Fatal(err)
	}
	defer conn.Close()
	raw, _ := conn.SyscallConn()
	for name, c := range map[string]*Conn{
		"bare":       {ctx: context.WithValue(b.Context(), http.LocalAddrContextKey, conn.LocalAddr()), remoteAddr: conn.RemoteAddr().String()},
		"ObserveTLS": {ctx: b.Context(), raw: raw},
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if c.Check(true).Arrived.IsZero() {
					b.Fatal("the kernel did not answer")
				}
			}
		})
	}
}
