package diverge

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/scenario"
)

// The two processes are of one executable, and trade these files. Standard output is left to the simulation.
const (
	requestFile = "request"
	resultFile  = "result"
)

type request struct {
	Scenario []byte
	Schema   uint64
	Job      job
}

func (r *Range) runFresh(ctx context.Context, j job) (*result, error) {
	dir, err := os.MkdirTemp("", "throng-verify-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := write(filepath.Join(dir, requestFile), request{r.Program.Scenario().Marshal(), r.Program.Schema().Fingerprint(), j}); err != nil {
		return nil, err
	}
	cmd := r.Fresh(ctx, dir)
	if j.Way.FMA != "" {
		cmd.Env = append(cmd.Environ(), "GODEBUG="+os.Getenv("GODEBUG")+",cpu.fma="+j.Way.FMA)
	}
	output, failure := cmd.CombinedOutput()
	res := new(result)
	if err := read(filepath.Join(dir, resultFile), res); err != nil {
		return nil, fmt.Errorf("a second process has given no result (%w) %.500s", cmp.Or(failure, err), output)
	}
	return res, nil
}

// Serve does the run that [Range.Fresh] has started this process for.
func Serve(ctx context.Context, dir string, build func(*scenario.Scenario) (contract.Program, error)) error {
	var req request
	if err := read(filepath.Join(dir, requestFile), &req); err != nil {
		return err
	}
	s, err := scenario.Unmarshal(req.Scenario)
	if err != nil {
		return err
	}
	program, err := build(s)
	if err != nil {
		return err
	}
	if program.Schema().Fingerprint() != req.Schema {
		return errors.New("this process has built another schema than the first")
	}
	res, err := req.Job.do(ctx, program)
	if err != nil {
		return err
	}
	return write(filepath.Join(dir, resultFile), res)
}

func write(path string, value any) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(gob.NewEncoder(file).Encode(value), file.Close())
}

func read(path string, value any) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return gob.NewDecoder(bufio.NewReader(file)).Decode(value)
}
