package harness

import (
	"net/netip"
	"os"
	"os/exec"
	"testing"
)

func TestNoOtherProcessGetsAReservedBlock(t *testing.T) {
	const taken = "HARNESS_TAKEN_ADDRESS"
	if address := os.Getenv(taken); address != "" {
		if _, ok := reserve(int(netip.MustParseAddrPort(address).Port())); ok {
			t.Errorf("%s was given out twice", address)
		}
		return
	}
	other := exec.Command(os.Args[0], "-test.run", t.Name())
	other.Env = append(os.Environ(), taken+"="+FreeAddress(t))
	if output, err := other.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}
