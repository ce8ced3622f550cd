package arm64

import (
	"debug/elf"
	"encoding/binary"
	"regexp"
	"slices"
	"testing"
)

// stateCode matches the functions that compute a world's state.
var stateCode = regexp.MustCompile(`^github\.com/throng-sim/throng/(ecs|signals|shard|portable|gameplay|sims|internal/(step|packed|scenario))[./]`)

// This covers the branches that no test world takes, and the engine, which hotloop does not check.
func TestNothingThatComputesTheStateIsFused(t *testing.T) {
	_, emulated := nodes(t)
	fused := fusedFunctions(emulated[1])
	if !slices.Contains(fused, "github.com/throng-sim/throng/internal/base/arithmetic.multiplyAdd") {
		t.Fatalf("the one function that is meant to be fused is not among %v", fused)
	}
	for _, name := range fused {
		if stateCode.MatchString(name) {
			t.Errorf("%s has a fused multiply-add: round its products, as in float64(x*y) + z", name)
		}
	}
}

// fusedFunctions lists the functions of an arm64 executable that have an FMADD, FMSUB, FNMADD or FNMSUB.
func fusedFunctions(path string) (names []string) {
	const topByte = 0x1f // Those four share it, with no other instruction.
	file := must(elf.Open(path))
	defer file.Close()
	text := file.Section(".text")
	code := must(text.Data())
	for _, symbol := range must(file.Symbols()) {
		if elf.ST_TYPE(symbol.Info) != elf.STT_FUNC || symbol.Value < text.Addr || symbol.Value >= text.Addr+text.Size {
			continue
		}
		for instruction := range slices.Chunk(code[symbol.Value-text.Addr:][:symbol.Size], 4) {
			// The linker's markers are shorter than an instruction.
			if len(instruction) == 4 && binary.LittleEndian.Uint32(instruction)>>24 == topByte {
				names = append(names, symbol.Name)
				break
			}
		}
	}
	return names
}
