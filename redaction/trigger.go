package redaction

import "encoding/binary"

// triggers finds the few positions at which a rule or a known value may begin.
// It holds, for each pair of bytes, the places that the pair has in the first
// four bytes of any prefix. Rules and values have their own bits.
type triggers [1 << 16]uint8

const (
	ruleBit  = 1
	valueBit = 2
	aloneBit = 4 // the pair is enough

	secondPair = 3 // shifts of ruleBit and valueBit
	thirdPair  = 5
)

func pair(a, b byte) uint16 { return uint16(a) | uint16(b)<<8 }

// add makes prefix a trigger. One of three bytes also needs addAfter.
func (t *triggers) add(prefix []byte, bit uint8) {
	switch len(prefix) {
	case 1:
		t.addAfter(prefix[0], aloneBit)
	case 2:
		t[pair(prefix[0], prefix[1])] |= aloneBit
	default:
		t[pair(prefix[0], prefix[1])] |= bit
		t[pair(prefix[1], prefix[2])] |= bit << secondPair
		if len(prefix) > 3 {
			t[pair(prefix[2], prefix[3])] |= bit << thirdPair
		}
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

// inMark reports whether i is the last digit of a \xNN. Unless a letter or digit
// follows, no value is sought there, or binary data would be slow.
func inMark(text []byte, i int) bool {
	return i >= 3 && text[i-3] == '\\' && text[i-2] == 'x' && hexDigit.has(text[i])
}

// next returns the first position from i on that may begin something, and the
// bits that say what. The last three positions always may.
func (t *triggers) next(text []byte, i int) (int, uint8) {
	for ; i+4 <= len(text); i++ {
		first := t[binary.LittleEndian.Uint16(text[i:])]
		second := t[binary.LittleEndian.Uint16(text[i+1:])]
		var hit uint8
		for rest := text[i+2:]; ; i++ {
			if len(rest) < 2 {
				return i, aloneBit
			}
			third := t[binary.LittleEndian.Uint16(rest)]
			if hit = first & (second>>secondPair&(third>>thirdPair) | aloneBit); hit != 0 {
				break
			}
			first, second, rest = second, third, rest[1:]
		}
		if hit != valueBit || !inMark(text, i) || alnum.has(text[i+1]) {
			return i, hit
		}
	}
	return i, aloneBit
}
