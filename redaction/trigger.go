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
					prefix[i] &^= 0x20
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

// next returns the first position from i on that may begin something, and the
// bits that say what. The last three positions always may.
func (t *triggers) next(text []byte, i int) (int, uint8) {
	if i+4 <= len(text) {
		first := t[binary.LittleEndian.Uint16(text[i:])]
		second := t[binary.LittleEndian.Uint16(text[i+1:])]
		for ; i+4 <= len(text); i++ {
			third := t[binary.LittleEndian.Uint16(text[i+2:i+4])]
			if hit := first & (second>>secondPair&(third>>thirdPair) | aloneBit); hit != 0 {
				return i, hit
			}
			first, second = second, third
		}
	}
	return i, aloneBit
}
