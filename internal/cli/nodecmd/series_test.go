package nodecmd

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/throng-sim/throng/internal/contract"
)

func TestSeriesIsSafeForSpreadsheetsAndSurvivesATornRow(t *testing.T) {
	const header = "tick,entities,'=1+1,\"a,b\"\n"
	path := filepath.Join(t.TempDir(), "s.csv")
	if err := os.WriteFile(path, []byte(header+"0,1,2,3\n1,1,2,"), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := openSeries(path)
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()
	s.metrics = []string{"=1+1", "a,b"}
	if err := s.write(contract.Report{Tick: 2, Entities: 4, Stats: map[string]any{"=1+1": -0.5, "a,b": nil}}); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(path); string(got) != header+"0,1,2,3\n2,4,-0.5,\n" {
		t.Errorf("got %q", got)
	}
}
