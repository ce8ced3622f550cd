package operator

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/throng-sim/throng/internal/cli"
)

// printJSON prints a value on one line.
func (a *app) printJSON(value any) error {
	if message, ok := value.(proto.Message); ok {
		value = json.RawMessage(appendMessage(nil, message.ProtoReflect()))
	}
	encoder := json.NewEncoder(a.out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// print prints value with --json, and else the sentence.
func (a *app) print(value any, format string, args ...any) error {
	if a.json {
		return a.printJSON(value)
	}
	_, err := fmt.Fprintln(a.out, cli.Printable(fmt.Sprintf(format, args...)))
	return err
}

// appendMessage differs from protojson in what suits scripts: the output is stable, and counts
// are numbers. Entities, which are fixed64 and use all their bits, stay strings.
func appendMessage(out []byte, message protoreflect.Message) []byte {
	if !message.IsValid() {
		return append(out, "null"...)
	}
	out = append(out, '{')
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if i > 0 {
			out = append(out, ',')
		}
		out = fmt.Appendf(out, "%q:", field.Name())
		if !field.IsList() {
			out = appendValue(out, field, message.Get(field))
			continue
		}
		out = append(out, '[')
		for j, list := 0, message.Get(field).List(); j < list.Len(); j++ {
			if j > 0 {
				out = append(out, ',')
			}
			out = appendValue(out, field, list.Get(j))
		}
		out = append(out, ']')
	}
	return append(out, '}')
}

func appendValue(out []byte, field protoreflect.FieldDescriptor, value protoreflect.Value) []byte {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return appendMessage(out, value.Message())
	case protoreflect.Fixed64Kind:
		return fmt.Appendf(out, `"%d"`, value.Uint())
	}
	text, err := json.Marshal(value.Interface())
	if err != nil { // NaN or infinity
		return append(out, "null"...)
	}
	return append(out, text...)
}

// table lines up rows. Cells may hold users' text.
type table struct{ buffer bytes.Buffer }

func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cli.Printable(fmt.Sprint(cell))
	}
	t.buffer.WriteString(strings.Join(texts, "\t") + "\n")
}

// gap starts a new table, with columns of its own.
func (t *table) gap() { t.buffer.WriteByte('\n') }

func (a *app) printTable(t *table) error {
	var aligned bytes.Buffer
	writer := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	_, _ = writer.Write(t.buffer.Bytes()) // a buffer takes all
	_ = writer.Flush()
	for line := range strings.Lines(aligned.String()) {
		if _, err := fmt.Fprintln(a.out, strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}

func milliseconds(ms float64) string {
	if ms < 1 {
		return fmt.Sprintf("%.3f ms", ms)
	}
	return fmt.Sprintf("%.2f ms", ms)
}

func byteSize(n uint64) string {
	size, unit := float64(n), ""
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if size >= 1024 {
			size, unit = size/1024, larger
		}
	}
	if unit == "" {
		return counted(n, "byte", "bytes")
	}
	return fmt.Sprintf("%.1f %s", size, unit)
}

func counted(n uint64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return cli.Grouped(n) + " " + many
}

// parseNumbers reads the value of a flag such as --box: from least to most finite numbers, divided by commas.
func parseNumbers(flag, form, text string, least, most int) ([]float64, error) {
	parts := strings.Split(text, ",")
	numbers := make([]float64, len(parts))
	for i, part := range parts {
		number, err := strconv.ParseFloat(strings.TrimSpace(part), 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) || len(parts) < least || len(parts) > most {
			return nil, fmt.Errorf("%s needs %s, not %q", flag, form, text)
		}
		numbers[i] = number
	}
	return numbers, nil
}

func parseEntity(text string) (uint64, error) {
	id, err := strconv.ParseUint(text, 10, 64)
	if err != nil || id == 0 {
		return 0, fmt.Errorf(`%q is not an entity ID, as "query" and "watch" print them`, text)
	}
	return id, nil
}
