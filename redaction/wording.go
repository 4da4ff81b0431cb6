package redaction

// usualAfter lists, for each letter from a to z, the letters that often follow it in a word.
// These pairs make up 94% of those in the names of Go's, Python's and npm's sources, and 38% of random ones.
var usualAfter = [26]string{
	"bcdgiklmnprstuvy", "aeilorsuy", "acehiklorstu", "adeilorsu", "abcdefgilmnpqrstvwx", "aefiloru", "aehilnorsu", "aeiort",
	"abcdefglmnoprstvxz", "", "eis", "adeilostuy", "abeimopsu", "acdefgiklnopstuv", "abcdfgiklmnoprstuvw", "aehiloprstuy",
	"u", "acdefgiklmnoprstuvy", "acehilopstuy", "acdefhilmoprstuy", "abcefilmnprst", "aei", "aeinor", "eiptx", "npsty", "e",
}

// oddness scores each two neighbours in text. The sum falls with the length
// of a name such as maxHeaderSize2, and rises with that of random characters.
func oddness(text []byte) (score int) {
	mixed := lower.any(text)
	for i := 1; i < len(text); i++ {
		a, b := text[i-1], text[i]
		switch {
		case lower.has(a) && upper.has(b), letter.has(a) && digit.has(b):
			score++
		case digit.has(a) && letter.has(b):
			score += 2
		case letter.has(a) && letter.has(b):
			if oneOf(usualAfter[toLower(a)-'a'], toLower(b)) {
				score--
			} else {
				score += 2
			}
			if mixed && upper.has(b) {
				score++
			}
		case (hyphen | underscore | dot | blank).has(b):
			score--
		}
	}
	return score
}

// isWording reports whether a value is made of words, as names are, with few digits among them.
func isWording(value []byte) bool {
	digits := 0
	for _, b := range value {
		if digit.has(b) {
			digits++
		} else if b < 0x80 && !(word | hyphen | dot | blank | slash | colon | equals).has(b) {
			return false
		}
	}
	// A short name has too few pairs to make up for an odd one.
	return digits <= 6 && digits < len(value) && oddness(value) <= 1+max(0, ShortSecret-len(value))
}
