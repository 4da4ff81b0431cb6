package redaction

import "bytes"

// Azure marks its keys in the middle, so a key is known only once most of it has
// passed. Holding back every word that might begin one would stall prompts. Instead
// the mask starts, and text is held, only from where a word stops reading as one.

const (
	azureKeyName    = "azure-key"
	entraSecretName = "entra-secret"

	azureAlphabet = alnum | plus | slash
	entraAlphabet = nameAlphabet | tilde
	// longestAzureHead is the most that stands before a mark.
	longestAzureHead = 76
)

// An azureMark stands at a fixed offset in a key, and has at least so many characters from there on.
type azureMark struct {
	text         string
	offset, rest int
}

var azureMarks = []azureMark{
	{"JQQJ9", 52, 32},                                    // the 84 characters of AI services, DevOps and others
	{"+ASt", 76, 10}, {"ACDb", 76, 10}, {"+ABa", 76, 10}, // the 88 of Storage, Cosmos DB and Batch
	{"+ASb", 33, 10}, {"+AEh", 33, 10}, {"AIoT", 33, 10}, {"AzCa", 33, 10}, // the 44 of Service Bus, Event Hubs, IoT Hub and Redis
	{"+ACR", 42, 10}, {"AzSe", 42, 10}, // the 52 of Container Registry and Search
}

func azureRules() []*rule {
	rules := []*rule{
		{prefix: "7Q~", inWord: true, labelled: true, match: matchEntraSecret, name: entraSecretName},
		{prefix: "8Q~", inWord: true, labelled: true, match: matchEntraSecret, name: entraSecretName},
	}
	for _, mark := range azureMarks {
		rules = append(rules, &rule{prefix: mark.text, inWord: true, labelled: true, early: true, name: azureKeyName,
			match: func(s *scanner, _ *rule, i int) { s.matchAzureKey(mark, i) }})
	}
	return rules
}

// An Entra client secret is three characters, 7Q~ or 8Q~, and the 31 or 34 that are masked.
func matchEntraSecret(s *scanner, r *rule, i int) {
	if i >= 3 && entraAlphabet.all(s.text[i-3:i]) {
		s.maskRun(i+len(r.prefix), 31, entraAlphabet, r.name)
	}
}

func (s *scanner) matchAzureKey(mark azureMark, i int) {
	if before := i - mark.offset - 1; azureAlphabet.has(s.at(before)) && s.at(before-1) != '\\' {
		return // The run began earlier.
	}
	start := s.azureStart(i)
	if i-start != mark.offset {
		return
	}
	end := s.skip(i, azureAlphabet, mark.rest+3)
	if size := end - i; size >= mark.rest && size <= mark.rest+2 {
		if !s.command { // A call is never live, so there the whole key is masked.
			start = s.wordEnd(start, i)
		}
		s.addCredential(start, s.skip(end, equals, 2), azureKeyName)
	}
}

// azureStart returns where the run of a key's characters that reaches i began, or a place too far back for a key.
func (s *scanner) azureStart(i int) int {
	start := i
	for start > max(0, i-longestAzureHead-2) && azureAlphabet.has(s.text[start-1]) {
		start--
	}
	if start < i && s.at(start-1) == '\\' {
		start++
	}
	return start
}

// wordEnd returns how far the text from start to end reads as a word, a number or a path.
func (s *scanner) wordEnd(start, end int) int {
	var seen class
	for i := start; i < end; i++ {
		current := classes[s.text[i]]
		if current&upper != 0 && (i == start || s.text[i-1] == '/') {
			continue
		}
		seen |= current
		if seen&upper != 0 && seen&lower != 0 || i-start >= 16 && seen&slash == 0 {
			return i
		}
	}
	return end
}

// azureHold returns from where the text before i is held back, since the mark of a key could stand at i or later.
func (s *scanner) azureHold(i int) int {
	if start := s.azureStart(i); i-start <= longestAzureHead {
		return s.wordEnd(start, i)
	}
	return i
}

// azureName names the mask for a whole value that is a key or a client secret, and is empty for any other.
func azureName(value []byte) string {
	if len(value) < 37 || len(value) > 88 {
		return ""
	}
	if len(value) <= 40 && string(value[4:6]) == "Q~" && digit.has(value[3]) && entraAlphabet.all(value) {
		return entraSecretName
	}
	for _, mark := range azureMarks {
		if len(value) >= mark.offset+mark.rest && bytes.HasPrefix(value[mark.offset:], []byte(mark.text)) && (azureAlphabet | equals).all(value) {
			return azureKeyName
		}
	}
	return ""
}
