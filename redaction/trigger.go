package redaction

import (
	"encoding/binary"
	"math/bits"
)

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
func (t *triggers) addAfter(b byte, set uint8) {
	for next := range 256 {
		t[pair(b, byte(next))] |= set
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
			if len(prefix) == 3 && r.then != "" {
				for _, b := range []byte(r.then) {
					t[pair(prefix[2], b)] |= ruleBit << thirdPair
				}
			} else if len(prefix) == 3 && !ended[prefix[2]] {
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

// A startSet holds the first three or four bytes of the rules' prefixes, hashed in any letter case.
// It rules out text that is only made of pairs from several of them.
type startSet [1 << 14]bool

func startSlot(start uint32) uint32 { return (start | 0x20202020) * 0x9e3779b1 >> 18 }

func (set *startSet) add(prefix string) {
	var start [4]byte
	copy(start[:], prefix)
	set[startSlot(binary.LittleEndian.Uint32(start[:]))] = true
}

func (set *startSet) has(text []byte) bool {
	start := binary.LittleEndian.Uint32(text)
	return set[startSlot(start)] || set[startSlot(start&0xffffff)]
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
func (t *triggers) next(text []byte, i int, starts *startSet) (int, uint8) {
	for ; i+4 <= len(text); i++ {
		for text[i] == '\\' && t.idleMark(text[i:]) {
			i += len(`\x00`)
		}
		i += t.idleLength(text[i:], starts)
		first, second, third := t.at(text[i:]), t.at(text[i+1:]), t.at(text[i+2:])
		hit := first & (second >> secondPair & (third >> thirdPair))
		if first&shortBit != 0 {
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

func (t *triggers) at(text []byte) uint8 { return t[binary.LittleEndian.Uint16(text)] }

// idleLength returns how many bytes can be passed over at once. It tests eight positions
// at a time, one in each byte of a word, and always leaves four bytes of text.
func (t *triggers) idleLength(text []byte, starts *startSet) int {
	const each = 0x0101010101010101
	if len(text) < 12 {
		return 0
	}
	ahead := uint64(t.at(text)) | uint64(t.at(text[1:]))<<8
	i := 0
	for ; i <= len(text)-12; i += 8 {
		b := text[i : i+12 : i+12]
		third := uint64(t.at(b[2:])) | uint64(t.at(b[3:]))<<8 | uint64(t.at(b[4:]))<<16 | uint64(t.at(b[5:]))<<24 |
			uint64(t.at(b[6:]))<<32 | uint64(t.at(b[7:]))<<40 | uint64(t.at(b[8:]))<<48 | uint64(t.at(b[9:]))<<56
		first, second := third<<16|ahead, third<<8|ahead>>8
		hits := first & (second>>secondPair&(third>>thirdPair)&(each*bothBits) | each*(shortBit|aloneBit))
		for ; hits != 0; hits &= hits - 1 {
			bit := bits.TrailingZeros64(hits)
			if at := bit / 8; 1<<(bit%8) != ruleBit || starts.has(b[at:]) {
				return i + at
			}
		}
		ahead = third >> 48
	}
	return i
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
