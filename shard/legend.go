package shard

import (
	"bytes"
	"cmp"
	"compress/flate"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/bits"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"

	"github.com/throng-sim/throng/internal/contract"
	"github.com/throng-sim/throng/internal/scenario"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// maxLegendBytes bounds a program's numberings, remembered values and templates, before compression.
const maxLegendBytes = 256 << 20

// legend says what a program's numbers stand for. Each saved shard carries it, outside of the hash,
// so loading a shard needs nothing of the program that saved it.
type legend struct {
	numberings map[string]*numbering
	values     map[string][]byte
	digest     uint64
	// common is the part that all shards carry, compressed.
	common []byte

	// bind builds the simulation for another scenario, and released returns the program of shards without a legend.
	bind     func(s *scenario.Scenario, firstRelease bool) (*program, error)
	released func() (*program, error)
	// firstRelease is set in that program, and askedRelease in any whose hooks have asked whether it is that one.
	firstRelease, askedRelease bool

	// last is the legend that was read last, since all the shards of a world come with the same.
	mu   sync.Mutex
	last *storedLegend
}

// storedLegend is the legend of a saved shard.
type storedLegend struct {
	digest     uint64
	numberings map[string]storedNumbering
	values     map[string][]byte
	templates  map[string]storedTemplate
	// unreadable says why there are no templates.
	unreadable error
}

func (l *legend) checkName(name string) error {
	if l.numberings[name] != nil || l.values[name] != nil {
		return fmt.Errorf("%q is the name of two numberings or remembered values", name)
	}
	return checkName("numbering or remembered value", name)
}

func (l *legend) addNumbering(name string, n *numbering) error {
	err := l.checkName(name)
	if l.numberings == nil {
		l.numberings = map[string]*numbering{}
	}
	n.seal()
	l.numberings[name] = n
	return err
}

func (l *legend) addValue(name string, data []byte) error {
	err := l.checkName(name)
	if l.values == nil {
		l.values = map[string][]byte{}
	}
	l.values[name] = data
	return err
}

func (p *program) writeLegend() error {
	l := &p.legend
	l.released = sync.OnceValues(p.buildReleased)
	templates, outlines, err := p.describeTemplates()
	// Nobody recalls the sight. It is here so that a change to it has the ghosts sent again.
	if err := errors.Join(err, p.rememberShape(), l.addValue(templatesName, outlines), l.addValue("throng.sight", fmt.Appendf(nil, "%q", fmt.Sprintln(p.maps.bare.Margin, &p.sight)))); err != nil {
		return err
	}
	common := &throngv1.Legend{Templates: templates}
	p.schema.Numberings = []contract.Numbering{}
	for _, name := range slices.Sorted(maps.Keys(l.numberings)) {
		n := l.numberings[name]
		p.schema.Numberings = append(p.schema.Numberings, contract.Numbering{Name: name, Digest: fmt.Sprintf("%016x", n.digest)})
		entry := &throngv1.LegendEntry{Name: name, Digest: n.digest}
		for i := 0; i < len(n.names) && n.uses == nil; i++ {
			entry.Names = append(entry.Names, []byte(n.names[i]))
		}
		common.Entries = append(common.Entries, entry)
	}
	for _, name := range slices.Sorted(maps.Keys(l.values)) {
		common.Entries = append(common.Entries, &throngv1.LegendEntry{Name: name, Value: l.values[name]})
	}
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(common)
	if err != nil {
		return err
	}
	if len(data) > maxLegendBytes {
		return fmt.Errorf("its numberings, remembered values and templates take more than %d MiB: use LongNumbering", maxLegendBytes>>20)
	}
	var packed bytes.Buffer
	writer, _ := flate.NewWriter(&packed, flate.DefaultCompression) // The level is valid, and a buffer never fails.
	_, _ = writer.Write(data)
	err = writer.Close()
	l.digest, l.common = xxhash.Sum64(data), packed.Bytes()
	return err
}

// buildReleased returns the program that a shard without a legend is taken to be from: that of
// the scenario as it was stored, before this build's defaults were added.
func (p *program) buildReleased() (*program, error) {
	stored := p.scenario.Stored()
	if stored == nil && !p.legend.askedRelease {
		return p, nil
	}
	earlier, err := p.legend.bind(cmp.Or(stored, p.scenario), true)
	if earlier == nil {
		return p, err
	}
	return earlier, nil // A section that no hook reads any more is no obstacle.
}

// saveLegend adds to the program's legend what depends on the shard.
func (s *state) saveLegend() (*throngv1.Legend, error) {
	l := &s.program.legend
	saved, stores := &throngv1.Legend{Digest: l.digest, Common: l.common}, []ecsaccess.Store{s.store}
	if spawns := s.outputs.merged.spawns; len(spawns) > 0 {
		unborn, err := s.program.worldOfSpawns(s.id, spawns)
		if err != nil {
			return nil, err
		}
		saved.PendingSpawns, stores = unborn.Save(nil), append(stores, unborn)
	}
	for _, described := range s.program.schema.Numberings {
		n := l.numberings[described.Name]
		if n.uses == nil {
			continue
		}
		entry, used := &throngv1.LegendEntry{Name: described.Name}, make([]uint64, (len(n.names)+63)/64)
		for _, store := range stores {
			n.markUsed(used, store)
		}
		for i, word := range used {
			for ; word != 0; word &= word - 1 {
				number := 64*i + bits.TrailingZeros64(word)
				entry.Numbers, entry.Names = append(entry.Numbers, uint32(number)), append(entry.Names, []byte(n.names[number]))
			}
		}
		saved.Entries = append(saved.Entries, entry)
	}
	return saved, nil
}

var errDamagedLegend = errors.New("its legend is damaged")

// readLegend returns what a saved shard's numbers stand for.
func (p *program) readLegend(saved *throngv1.Legend) (*storedLegend, error) {
	common, err := p.readCommon(saved)
	if err != nil {
		return nil, err
	}
	own := *common
	own.numberings = maps.Clone(common.numberings)
	for _, entry := range saved.Entries {
		if len(entry.Numbers) != len(entry.Names) {
			return nil, errDamagedLegend
		}
		n := storedNumbering{digest: own.numberings[entry.Name].digest, used: make(map[int]string, len(entry.Names))}
		for i, number := range entry.Numbers {
			n.used[int(number)] = string(entry.Names[i])
		}
		own.numberings[entry.Name] = n
	}
	return &own, nil
}

func (p *program) readCommon(saved *throngv1.Legend) (*storedLegend, error) {
	l := &p.legend
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.last != nil && l.last.digest == saved.Digest {
		return l.last, nil
	}
	common := &throngv1.Legend{}
	data, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(saved.Common)), maxLegendBytes))
	if err != nil || xxhash.Sum64(data) != saved.Digest || proto.Unmarshal(data, common) != nil {
		return nil, errDamagedLegend
	}
	stored := &storedLegend{digest: saved.Digest, numberings: map[string]storedNumbering{}, values: map[string][]byte{}}
	for _, entry := range common.Entries {
		if entry.Value != nil {
			stored.values[entry.Name] = entry.Value
			continue
		}
		n := storedNumbering{digest: entry.Digest}
		for _, name := range entry.Names {
			n.names = append(n.names, string(name))
		}
		stored.numberings[entry.Name] = n
	}
	stored.templates, stored.unreadable = p.readTemplates(common.Templates, stored.values[templatesName])
	l.last = stored
	return stored, nil
}

// legendOf is readLegend for a shard that has none, and is from another program in this process.
func (p *program) legendOf(earlier *program) (*storedLegend, error) {
	stored, err := p.readLegend(&throngv1.Legend{Digest: earlier.legend.digest, Common: earlier.legend.common})
	if err != nil {
		return nil, err
	}
	for name, n := range earlier.legend.numberings {
		stored.numberings[name] = storedNumbering{digest: n.digest, names: n.names}
	}
	return stored, nil
}
