package tensorboard

import (
	"fmt"
	"html"
	"iter"
	"math"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// The fields of TensorBoard's messages, from event.proto, summary.proto and tensor.proto.
const (
	eventWallTime, eventStep, eventFileVersion, eventSummary, eventSessionLog = 1, 2, 3, 5, 7
	valueTag, valueSimple, valueObsolete, valueTensor, valueMetadata          = 1, 2, 3, 8, 9
	tensorType, tensorShape, tensorStrings                                    = 1, 2, 8
	summaryValue, metadataPlugin, pluginName, sessionStatus                   = 1, 1, 1, 1
)

// Values of their enums.
const stringType, sessionStart = 7, 1

// A Value is one point of the series that its tag names.
type Value struct {
	Tag    string
	Number float64 // stored as a float32
	Text   string  // Markdown, which takes the number's place unless it is empty
}

// Table returns Markdown that shows each cell as the text it is. It is HTML on one line, in which Markdown has no effect.
func Table(heading []string, rows [][]string) string {
	lineBreaks := strings.NewReplacer("\r\n", "<br>", "\n", "<br>", "\r", "<br>")
	var table strings.Builder
	writeRow := func(element string, cells []string) {
		table.WriteString("<tr>")
		for _, cell := range cells {
			fmt.Fprintf(&table, "<%s>%s</%[1]s>", element, lineBreaks.Replace(html.EscapeString(cell)))
		}
		table.WriteString("</tr>")
	}
	table.WriteString("<table><thead>")
	writeRow("th", heading)
	table.WriteString("</thead><tbody>")
	for _, cells := range rows {
		writeRow("td", cells)
	}
	return table.String() + "</tbody></table>"
}

func (v Value) appendTo(m message) message {
	m = m.text(valueTag, v.Tag)
	if v.Text == "" {
		return m.float32(valueSimple, float32(v.Number))
	}
	tensor := message{}.varint(tensorType, stringType).bytes(tensorShape, nil).text(tensorStrings, v.Text)
	return m.bytes(valueTensor, tensor).bytes(valueMetadata, message{}.bytes(metadataPlugin, message{}.text(pluginName, "text")))
}

// A message is the encoded fields of a protocol buffer. The methods that are named for a type append one.
type message []byte

func (m message) bytes(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) text(field protowire.Number, value string) message {
	return m.bytes(field, []byte(value))
}

func (m message) float32(field protowire.Number, value float32) message {
	return protowire.AppendFixed32(protowire.AppendTag(m, field, protowire.Fixed32Type), math.Float32bits(value))
}

func (m message) float64(field protowire.Number, value float64) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), math.Float64bits(value))
}

// varint leaves a zero out, as protocol buffers do.
func (m message) varint(field protowire.Number, value int) message {
	if value == 0 {
		return m
	}
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value))
}

// each yields the contents of a field that holds strings or messages.
func (m message) each(field protowire.Number) iter.Seq[message] {
	return func(yield func(message) bool) {
		for rest := m; ; {
			number, kind, size := protowire.ConsumeField(rest)
			if size < 0 {
				return
			}
			if number == field && kind == protowire.BytesType {
				if content, _ := protowire.ConsumeBytes(rest[protowire.SizeTag(field):]); !yield(content) {
					return
				}
			}
			rest = rest[size:]
		}
	}
}

// first returns the first of those, or nil.
func (m message) first(field protowire.Number) message {
	for content := range m.each(field) {
		return content
	}
	return nil
}
