package wire

// The skip functions return the index after what they skipped, or one of these.
// They exist because validating is most of the cost of a large result, and
// they are several times as fast as jsontext, against which they are fuzzed.
const (
	malformed = -1
	tooDeep   = -2
)

func skipSpace(b []byte, i int) int {
	for i < len(b) && b[i] <= ' ' && (b[i] == ' ' || b[i] == '\n' || b[i] == '\t' || b[i] == '\r') {
		i++
	}
	return i
}

// skipValue validates the value at b[i:], which may open at most depth containers.
func skipValue(b []byte, i, depth int) int {
	closers := make([]byte, 0, 64)
	for {
		if i >= len(b) {
			return malformed
		}
		switch c := b[i]; c {
		case '"':
			i = skipString(b, i)
		case '{', '[':
			if len(closers) >= depth {
				return tooDeep
			}
			closer := c + 2 // } and ] stand two places after their openers
			if i = skipSpace(b, i+1); i < len(b) && b[i] == closer {
				i++
				break
			}
			closers = append(closers, closer)
			if c == '{' {
				if _, i = skipKey(b, i); i < 0 {
					return i
				}
			}
			continue
		case 't':
			i = skipWord(b, i, "true")
		case 'f':
			i = skipWord(b, i, "false")
		case 'n':
			i = skipWord(b, i, "null")
		default:
			i = skipNumber(b, i)
		}
		// A value has ended: close containers until one has more to it.
		for {
			if i < 0 || len(closers) == 0 {
				return i
			}
			if i = skipSpace(b, i); i >= len(b) {
				return malformed
			}
			closer := closers[len(closers)-1]
			if b[i] == ',' {
				if i = skipSpace(b, i+1); closer == '}' {
					if _, i = skipKey(b, i); i < 0 {
						return i
					}
				}
				break
			}
			if b[i] != closer {
				return malformed
			}
			closers = closers[:len(closers)-1]
			i++
		}
	}
}

// skipKey skips a member's name and colon. It returns where the name ends and
// where the value starts.
func skipKey(b []byte, i int) (nameEnd, value int) {
	if i >= len(b) || b[i] != '"' {
		return 0, malformed
	}
	if nameEnd = skipString(b, i); nameEnd < 0 {
		return 0, malformed
	}
	if i = skipSpace(b, nameEnd); i >= len(b) || b[i] != ':' {
		return 0, malformed
	}
	return nameEnd, skipSpace(b, i+1)
}

func skipWord(b []byte, i int, word string) int {
	if end := i + len(word); end <= len(b) && string(b[i:end]) == word {
		return end
	}
	return malformed
}

func skipNumber(b []byte, i int) int {
	if b[i] == '-' {
		i++
	}
	if i < len(b) && b[i] == '0' {
		i++
	} else if i = skipDigits(b, i); i < 0 {
		return i
	}
	if i < len(b) && b[i] == '.' {
		if i = skipDigits(b, i+1); i < 0 {
			return i
		}
	}
	if i < len(b) && b[i]|0x20 == 'e' {
		if i++; i < len(b) && (b[i] == '+' || b[i] == '-') {
			i++
		}
		return skipDigits(b, i)
	}
	return i
}

func skipDigits(b []byte, start int) int {
	i := start
	for i < len(b) && b[i]-'0' < 10 {
		i++
	}
	if i == start {
		return malformed
	}
	return i
}
