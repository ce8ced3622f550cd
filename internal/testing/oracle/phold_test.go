package oracle

import "testing"

func TestPholdMatchesTheReferenceRun(t *testing.T) {
	received, checksum := DefaultPhold.Run(500)
	if received != 946055 || checksum != 14109497069221389268 {
		t.Fatalf("received %d, checksum %d", received, checksum)
	}
}
