package harness

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"testing"
)

// The ports that tests use come in blocks. They lie below the range that outgoing connections
// and port 0 draw from, so nothing takes them while a node is down.
const (
	firstPort = 12000
	blockSize = 4
	blocks    = 4500
)

// FreeAddress returns a loopback address whose port is the test's own until it ends, as are the two after it.
func FreeAddress(t testing.TB) string {
	t.Helper()
	for range 1000 {
		port := firstPort + blockSize*rand.IntN(blocks)
		if reservation, ok := reserve(port); ok {
			t.Cleanup(func() { reservation.Close() })
			return loopback(port)
		}
	}
	t.Fatal("found no free ports")
	return ""
}

// reserve claims a block by listening on its last port. The system lets only one process do
// that, and ends the claim when the process dies.
func reserve(port int) (reservation io.Closer, ok bool) {
	reservation, err := net.Listen("tcp", loopback(port+blockSize-1))
	if err != nil {
		return nil, false
	}
	// A program that is no test may be using the block.
	for i := range blockSize - 1 {
		listener, err := net.Listen("tcp", loopback(port+i))
		if err != nil || listener.Close() != nil {
			reservation.Close()
			return nil, false
		}
	}
	return reservation, true
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
