package redaction

import "encoding/binary"

// triggers finds the few positions at which a rule or a known value may begin.
// It holds, for each pair of bytes, the places that the pair has in the first
// four bytes of any prefix. Rules and values have their own bits.
type triggers [1 << 16]uint8

const (
	ruleBit  = 1
	valueBit = 2
	bothBits = ruleBit | valueBit
	shortBit = 4    // the third pair does not matter
	aloneBit = 0x80 // a value may begin here, whatever follows

	secondPair = 3 // shifts of ruleBit and valueBit
	thirdPair  = 5
)

func pair(a, b byte) uint16 { return uint16(a) | uint16(b)<<8 }

// add makes prefix a trigger. One of two bytes also needs addAfter, and one of three that or shortBit.
func (t *triggers) add(prefix []byte, bit uint8) {
	for i, shift := range []int{0, secondPair, thirdPair}[:len(prefix)-1] {
		t[pair(prefix[i], prefix[i+1])] |= bit << shift
	}
	if len(prefix) == 2 {
		t[pair(prefix[0], prefix[1])] |= shortBit
	}
}

// addAfter sets bits on every pair that starts with b.
func (t *triggers) addAfter(b byte, bits uint8) {
	for next := range 256 {
		t[pair(b, byte(next))] |= bits
	}
}

func (t *triggers) addRules(rules []*rule) {
	var ended [256]bool
	for _, r := range rules {
		if len(r.prefix) == 2 {
			t.addBeforeWord(r.prefix)
			continue
		}
		var head [4]byte
		prefix := head[:copy(head[:], r.prefix)]
		spellings := 1
		if r.anyCase {
			spellings <<= len(prefix)
		}
		for capitals := range spellings {
			for i := range prefix {
				if prefix[i] = r.prefix[i]; capitals>>i&1 == 1 && lower.has(prefix[i]) {
					prefix[i] &^= caseBit
				}
			}
			t.add(prefix, ruleBit)
			if len(prefix) == 3 && !ended[prefix[2]] {
				ended[prefix[2]] = true
				t.addAfter(prefix[2], ruleBit<<thirdPair)
			}
		}
	}
}

// addBeforeWord makes a trigger of a rule's prefix of two bytes, which a word must follow.
func (t *triggers) addBeforeWord(prefix string) {
	t[pair(prefix[0], prefix[1])] |= ruleBit | shortBit
	for b := range 256 {
		if word.has(byte(b)) {
			t[pair(prefix[1], byte(b))] |= ruleBit << secondPair
		}
	}
}

// inMark reports whether i is the last digit of a \xNN.
func inMark(text []byte, i int) bool {
	return i >= 3 && text[i-3] == '\\' && text[i-2] == 'x' && hexDigit.has(text[i])
}

// leavesMark reports whether plain text follows a mark. Only then is a value
// sought at the mark's last digit, or binary data would be slow.
func leavesMark(a, b, c byte) bool { return alnum.has(a) && (b != '\\' || c != 'x') }

// next returns the first position from i on that may begin something, and the
// bits that say what. The last three positions always may.
func (t *triggers) next(text []byte, i int) (int, uint8) {
	for ; i+4 <= len(text); i++ {
		for text[i] == '\\' && t.idleMark(text[i:]) {
			i += len(`\x00`)
		}
		first := t[binary.LittleEndian.Uint16(text[i:])]
		second := t[binary.LittleEndian.Uint16(text[i+1:])]
		var hit uint8
		for rest := text[i+2:]; ; i++ {
			if len(rest) < 2 {
				return i, bothBits
			}
			third := t[binary.LittleEndian.Uint16(rest)]
			if hit = first & (second>>secondPair&(third>>thirdPair) | shortBit | aloneBit); hit != 0 {
				break
			}
			first, second, rest = second, third, rest[1:]
		}
		if hit&shortBit != 0 {
			hit = first & (second >> secondPair)
		}
		if first&aloneBit != 0 {
			return i, hit&ruleBit | valueBit
		}
		// False starts can come so thickly that it pays to rule them out here.
		if hit&ruleBit != 0 && !onlyDashes(text[i:]) {
			return i, hit & bothBits
		}
		if hit&valueBit == 0 {
			continue
		}
		if !inMark(text, i) {
			if text[i+2] == 'x' && text[i+1] == '\\' || !breaksShortLine(text, i) {
				return i, valueBit
			}
			continue
		}
		if leavesMark(text[i+1], text[i+2], text[i+3]) {
			return i, valueBit
		}
	}
	return i, bothBits
}

// idleMark reports whether text starts with a \xNN in which nothing begins, and has four bytes more.
func (t *triggers) idleMark(text []byte) bool {
	if len(text) < 8 || text[1] != 'x' || !hexDigit.has(text[3]) || leavesMark(text[4], text[5], text[6]) {
		return false
	}
	inside := t[pair('\\', 'x')] | t[pair('x', text[2])] | t[pair(text[2], text[3])]
	return (inside|t[pair(text[3], text[4])]&^valueBit)&(bothBits|aloneBit) == 0
}

// breaksShortLine reports whether a line that is not wrapped base64 ends within three bytes of i.
func breaksShortLine(text []byte, i int) bool {
	for end := i + 1; end < i+4; end++ {
		b := text[end]
		if b == '\n' || b == '\r' || b == '\\' && end+1 < len(text) && (text[end+1] == 'n' || text[end+1] == 'r') {
			return !endsWrappedLine(text, end)
		}
	}
	return false
}

// onlyDashes tells a row of dashes from a key's header, the one rule that starts with one.
func onlyDashes(text []byte) bool { return text[0] == '-' && len(text) > 5 && text[5] != 'B' }
