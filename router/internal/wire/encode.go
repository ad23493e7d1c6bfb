package wire

import (
	"bytes"
	"io"
)

// Values of this size and more are written from where they lie, not copied.
const largeValue = 16 << 10

// Encoded is a message as pieces to be written in order.
type Encoded [][]byte

type encoder struct {
	pieces    Encoded
	tail      []byte
	copyBelow int
}

// Encode returns m as JSON. A response without an ID gets "id":null.
func (m *Message) Encode() Encoded {
	size := len(m.ID) + len(m.Method) + 64
	if carried := m.Size(); carried < largeValue {
		size += carried
	}
	e := encoder{tail: make([]byte, 0, size), copyBelow: largeValue}
	e.text(`{"jsonrpc":"2.0"`)
	if m.ID != nil {
		e.text(`,"id":`)
		e.value(m.ID)
	} else if m.IsResponse() {
		e.text(`,"id":null`)
	}
	switch {
	case m.Method != "":
		e.text(`,"method":`)
		e.tail = appendString(e.tail, m.Method)
		if m.Params.Present() {
			e.text(`,"params":`)
			e.object(m.Params)
		}
	case m.Error != nil:
		e.text(`,"error":`)
		e.value(m.Error)
	default:
		e.text(`,"result":`)
		e.object(m.Result)
	}
	e.text("}")
	return append(e.pieces, e.tail)
}

func (e *encoder) text(s string) { e.tail = append(e.tail, s...) }

func (e *encoder) value(v Value) {
	if len(v) < e.copyBelow {
		e.tail = append(e.tail, v...)
		return
	}
	e.pieces = append(e.pieces, e.tail, v)
	e.tail = e.tail[len(e.tail):]
}

func (e *encoder) object(o Object) {
	if o.source != nil {
		e.value(o.source)
		return
	}
	e.text("{")
	for i, m := range o.members {
		if i > 0 {
			e.text(",")
		}
		if m.quoted != nil {
			e.value(m.quoted)
		} else {
			e.tail = appendString(e.tail, m.key)
		}
		e.text(":")
		e.value(m.value)
	}
	e.text("}")
}

// Len returns the number of bytes.
func (e Encoded) Len() int {
	size := 0
	for _, piece := range e {
		size += len(piece)
	}
	return size
}

// Bytes returns the message in one piece.
func (e Encoded) Bytes() []byte {
	if len(e) == 1 {
		return e[0]
	}
	return bytes.Join(e, nil)
}

// Write writes the message as it is.
func (e Encoded) Write(w io.Writer) error {
	for _, piece := range e {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return nil
}

// Line returns the message as one line, for stdio.
func (e Encoded) Line() Encoded { return append(e.flatten(make(Encoded, 0, len(e)+1)), []byte("\n")) }

// Event returns the message as an SSE event.
func (e Encoded) Event() Encoded {
	event := append(make(Encoded, 0, len(e)+2), []byte("event: message\ndata: "))
	return append(e.flatten(event), []byte("\n\n"))
}

// flatten appends the pieces with line breaks turned into spaces. In valid
// JSON a line break can only be white space between tokens.
func (e Encoded) flatten(dst Encoded) Encoded {
	for _, piece := range e {
		if bytes.IndexByte(piece, '\n') >= 0 || bytes.IndexByte(piece, '\r') >= 0 {
			piece = bytes.Clone(piece)
			for i, c := range piece {
				if c == '\n' || c == '\r' {
					piece[i] = ' '
				}
			}
		}
		dst = append(dst, piece)
	}
	return dst
}
