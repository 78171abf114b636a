package shell

import (
	"fmt"
	"strings"
)

// Print returns a builtin command that prints any bytes, NUL included. It is
// plain ASCII, so it means the same in every locale.
func Print(data []byte) string {
	var command strings.Builder
	command.WriteString("printf '")
	for i, c := range data {
		switch {
		case c == '%' || c == '\\':
			command.Write([]byte{c, c})
		case c == '\'' || c == '-' && i == 0 || c > '~' || c < ' ' && c != '\n':
			fmt.Fprintf(&command, `\%03o`, c)
		default:
			command.WriteByte(c)
		}
	}
	return command.String() + "'"
}

// ReplaceWithVariable replaces each placeholder in shell text with a reference
// to a variable. The value stays one word whether the placeholder stood bare,
// in single quotes or in double quotes.
func ReplaceWithVariable(text, placeholder, variable string) string {
	reference := "${" + variable + "}"
	var out strings.Builder
	closers := []byte{0} // What would end each quote or substitution that is open.
	for text != "" {
		closer := closers[len(closers)-1]
		if rest, found := strings.CutPrefix(text, placeholder); found {
			switch closer {
			case '"':
				out.WriteString(reference)
			case '\'':
				out.WriteString(`'"` + reference + `"'`)
			default:
				out.WriteString(`"` + reference + `"`)
			}
			text = rest
			continue
		}
		length := 1
		switch c := text[0]; {
		case c == closer && len(closers) > 1:
			closers = closers[:len(closers)-1]
		case closer == '\'':
		case c == '\\':
			length = min(2, len(text))
		case strings.HasPrefix(text, "$("):
			closers, length = append(closers, ')'), 2
		case c == '`', closer != '"' && (c == '"' || c == '\''):
			closers = append(closers, c)
		case closer != '"' && c == '(':
			closers = append(closers, ')')
		}
		out.WriteString(text[:length])
		text = text[length:]
	}
	return out.String()
}
