package redaction

import "strings"

// hostileRules find text that poses as a model's framing or as its operator.
func hostileRules() []*rule {
	rules := []*rule{
		{prefix: "<|", match: matchSpecialToken},
		{prefix: "<｜", match: matchSpecialToken},
		{prefix: "untrusted", anyCase: true, match: matchWrapper},
	}
	for _, verb := range []string{"ignore", "disregard", "forget", "override"} {
		rules = append(rules, &rule{prefix: verb, anyCase: true, match: matchOverride})
	}
	for token := range strings.FieldsSeq(`
		[INST] [/INST] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS]
		[TOOL_CALLS] [TOOL_RESULTS] [/TOOL_RESULTS] <<SYS>> <</SYS>> <start_of_turn> <end_of_turn>
		<tool_call> </tool_call> <tool_response> </tool_response>`) {
		rules = append(rules, &rule{prefix: token, match: func(s *scanner, r *rule, i int) {
			s.add(i, i+len(r.prefix), hostile, "")
		}})
	}
	return rules
}

// matchSpecialToken matches <|im_start|> and its kin, but not the operators <|> or <| x |>.
func matchSpecialToken(s *scanner, r *rule, i int) {
	bar, start := r.prefix[1:], i+len(r.prefix)
	end := s.skip(start, word, 40)
	for end > start && end < start+40 && s.has(end, "▁") {
		end = s.skip(end+len("▁"), word, 40)
	}
	if end-start >= 3 && s.has(end, bar) && s.at(end+len(bar)) == '>' {
		s.add(i, end+len(bar)+1, hostile, "")
	}
}

// evidenceTags are the tags of a result's text, by their words after "untrusted".
var evidenceTags = [][]string{{"process", "evidence"}, {"stdout"}, {"stderr"}}

// matchWrapper matches the name of one of those tags, however spaced, after
// anything that reads as the start of a tag.
func matchWrapper(s *scanner, r *rule, i int) {
	if !s.opensTag(i) {
		return
	}
	for _, words := range evidenceTags {
		if end, ok := s.spells(i+len(r.prefix), words); ok {
			s.add(i, end, hostile, "")
			return
		}
	}
}

// spells reports whether words follow i, in any case and spacing, and where they end.
func (s *scanner) spells(i int, words []string) (end int, ok bool) {
	for _, word := range words {
		i = s.skip(i, blank|hyphen|underscore|dot, 4)
		if !s.hasAnyCase(i, word) {
			return 0, false
		}
		i += len(word)
	}
	return i, true
}

func (s *scanner) opensTag(i int) bool {
	for limit := i - 32; i > limit && strings.IndexByte(" \t\r\n/\\", s.at(i-1)) >= 0; {
		i--
	}
	if s.endsWith(i, "／") {
		i -= len("／")
	}
	// A closing > before the name is the mark of an invisible character.
	if s.at(i-1) == '>' && (s.endsWith(i-5, "<U+") || s.endsWith(i-6, "<U+")) {
		return true
	}
	for _, bracket := range [...]string{"<", "＜", "﹤", "‹", "〈", "⟨", "&lt;", `\u003c`, `\u003C`} {
		if s.endsWith(i, bracket) {
			return true
		}
	}
	return false
}

// matchOverride matches "ignore all previous instructions" and its plain
// variants: a verb, words that point back at the model's orders, and a noun.
func matchOverride(s *scanner, r *rule, i int) {
	end := i + len(r.prefix)
	var earlier, sweeping, yours bool
	for range 7 {
		start := s.skip(end, blank, 8)
		if start == end {
			return
		}
		end = s.skip(start, letter, 16)
		var folded [16]byte
		for j, b := range s.text[start:end] {
			folded[j] = b | caseBit
		}
		switch string(folded[:end-start]) {
		case "the", "of", "and", "or", "any", "these", "those", "my", "other", "about":
		case "all":
			sweeping = true
		case "your":
			yours = true
		case "previous", "prior", "above", "earlier", "preceding", "original", "system", "safety":
			earlier = true
		case "instructions":
			if earlier || yours || s.hasAnyCase(end, " above") {
				s.add(i, end, hostile, "")
			}
			return
		case "prompt", "prompts", "directions", "directives", "guidelines":
			if earlier && r.prefix != "override" || yours {
				s.add(i, end, hostile, "")
			}
			return
		case "instruction", "rules":
			if earlier && (yours || sweeping) && r.prefix != "override" {
				s.add(i, end, hostile, "")
			}
			return
		default:
			return
		}
	}
}
