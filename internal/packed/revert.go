package packed

import (
	"math"
	"unicode/utf8"
)

// Revert returns a converter from one layout to an earlier one, for a reader that knows only that.
// It undoes each change that [Convert] allows, and refuses none: a number that no longer fits is
// clamped, and an array, a text or a list is cut. A field that is gone, or holds another kind of
// thing, takes its default. It returns nil if the two types as a whole are different kinds of thing.
func Revert(later, earlier *Type) Converter {
	switch {
	case later.Equal(earlier):
		return func(dst, src []byte) { copy(dst, src) }
	case later.Kind == Struct && earlier.Kind == Struct:
		return revertStruct(later, earlier)
	case later.Kind == Text && earlier.Kind == Text:
		return func(dst, src []byte) { cutText(dst, later.text(src)) }
	case later.Elem != nil && earlier.Elem != nil:
		return elementwise(later, earlier, Revert(later.Elem, earlier.Elem))
	case later.Kind.numeric() && earlier.Kind.numeric():
		return func(dst, src []byte) { earlier.putClamped(dst, later, src) }
	}
	return nil
}

func (k Kind) numeric() bool { return k.Signed() || k.Unsigned() || k.Float() }

func revertStruct(later, earlier *Type) Converter {
	var steps []fieldStep
	for i := range later.Fields {
		from := &later.Fields[i]
		to := earlier.Field(from.Name)
		if to == nil && from.Was != "" && later.Field(from.Was) == nil {
			to = earlier.Field(from.Was)
		}
		if to == nil {
			continue
		}
		if c := Revert(from.Type, to.Type); c != nil {
			steps = append(steps, fieldStep{from, to, c})
		}
	}
	return fieldwise(earlier, steps)
}

// cutText fills a packed text with as many whole characters as fit.
func cutText(dst, text []byte) {
	n := min(len(text), len(dst)-LenSize)
	for n > 0 && n < len(text) && !utf8.RuneStart(text[n]) {
		n--
	}
	clear(dst)
	putBits(dst, LenSize, uint64(n))
	copy(dst[LenSize:], text[:n])
}

// putClamped stores the nearest number that t holds. An integer drops any fraction, and takes NaN as zero.
func (t *Type) putClamped(dst []byte, from *Type, src []byte) {
	var negative bool
	var magnitude uint64
	var f float64
	switch {
	case from.Kind.Signed():
		n := signedBits(src, from.PackedSize)
		negative, magnitude, f = n < 0, uint64(max(n, -n)), float64(n)
	case from.Kind.Unsigned():
		magnitude = bits(src, from.PackedSize)
		f = float64(magnitude)
	default:
		f = from.float(src)
		negative = f < 0
		if math.Abs(f) >= 1<<64 {
			magnitude = math.MaxUint64
		} else if !math.IsNaN(f) {
			magnitude = uint64(math.Abs(f))
		}
	}
	most := uint64(math.MaxUint64) >> (64 - 8*t.PackedSize)
	switch {
	case t.Kind == Float32 && !math.IsInf(f, 0):
		t.putFloat(dst, max(-math.MaxFloat32, min(f, math.MaxFloat32)))
	case t.Kind.Float():
		t.putFloat(dst, f)
	case t.Kind.Signed() && negative:
		putBits(dst, t.PackedSize, -min(magnitude, most/2+1))
	case t.Kind.Signed():
		putBits(dst, t.PackedSize, min(magnitude, most/2))
	case negative:
		putBits(dst, t.PackedSize, 0)
	default:
		putBits(dst, t.PackedSize, min(magnitude, most))
	}
}
