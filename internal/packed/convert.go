package packed

// Converter writes to dst the value in src, in another layout. Both are whole packed values.
type Converter func(dst, src []byte)

// Convert returns a converter from one layout to a later one. Fields are matched by name, or by
// their was= option; an added field takes its default, and a removed one is dropped. Numbers may
// widen without loss, and arrays, texts and lists may grow. Any other change is an error that
// names the field.
func Convert(from, to *Type) (Converter, error) {
	c, err := convert(from, to)
	return c, err.orNil()
}

func convert(from, to *Type) (Converter, *fieldError) {
	switch {
	case from.Kind == Struct && to.Kind == Struct:
		return convertStruct(from, to)
	case from.Kind == to.Kind && from.Elem != nil && from.Len <= to.Len:
		return convertElements(from, to)
	case from.Kind == to.Kind && from.Len <= to.Len,
		from.Kind.Unsigned() && widensInteger(from, to):
		return func(dst, src []byte) { clear(dst[copy(dst, src):]) }, nil
	case from.Kind.Signed() && to.Kind.Signed() && widensInteger(from, to):
		return func(dst, src []byte) { putBits(dst, to.PackedSize, uint64(signedBits(src, from.PackedSize))) }, nil
	case to.Kind.Float() && from.PackedSize < to.PackedSize:
		switch {
		case from.Kind.Float():
			return func(dst, src []byte) { to.putFloat(dst, from.float(src)) }, nil
		case from.Kind.Signed():
			return func(dst, src []byte) { to.putFloat(dst, float64(signedBits(src, from.PackedSize))) }, nil
		case from.Kind.Unsigned():
			return func(dst, src []byte) { to.putFloat(dst, float64(bits(src, from.PackedSize))) }, nil
		}
	}
	return nil, fault("%s cannot become %s without loss", from, to)
}

func widensInteger(from, to *Type) bool {
	return (to.Kind.Signed() || to.Kind.Unsigned()) && from.PackedSize < to.PackedSize
}

func convertStruct(from, to *Type) (Converter, *fieldError) {
	var steps []fieldStep
	for i := range to.Fields {
		field := &to.Fields[i]
		old := from.Field(field.Name)
		if old == nil && field.Was != "" {
			old = from.Field(field.Was)
		}
		if old == nil {
			continue
		}
		c, err := convert(old.Type, field.Type)
		if err != nil {
			return nil, err.in(field.Name)
		}
		steps = append(steps, fieldStep{old, field, c})
	}
	return fieldwise(to, steps), nil
}

type fieldStep struct {
	from, to *Field
	convert  Converter
}

// fieldwise converts some fields of a struct, and gives the others their defaults.
func fieldwise(to *Type, steps []fieldStep) Converter {
	defaults := to.Defaults()
	return func(dst, src []byte) {
		copy(dst, defaults)
		for _, s := range steps {
			s.convert(s.to.Of(dst), s.from.Of(src))
		}
	}
}

func convertElements(from, to *Type) (Converter, *fieldError) {
	c, err := convert(from.Elem, to.Elem)
	if err != nil {
		return nil, err
	}
	return elementwise(from, to, c), nil
}

// elementwise converts as many elements as fit. It returns nil if c is.
func elementwise(from, to *Type, c Converter) Converter {
	if c == nil {
		return nil
	}
	defaults := to.Defaults()
	return func(dst, src []byte) {
		copy(dst, defaults)
		n := min(from.Used(src), to.Len)
		if to.Kind == List {
			putBits(dst, LenSize, uint64(n))
		}
		for i := range n {
			c(to.Index(dst, i), from.Index(src, i))
		}
	}
}
