package redaction

import "strings"

// contextRules find secrets that have no format of their own, but a place in a
// URL or an HTTP header that is meant for one.
func contextRules() []*rule {
	rules := []*rule{
		{prefix: "://", match: matchURLPassword, name: "url-password"},
		{prefix: `:\/\/`, match: matchURLPassword, name: "url-password"},
		{prefix: ":AA", match: matchTelegramToken, name: "telegram-token"},
		{prefix: "1//0", match: after(atLeast(90, base64URL)), name: "google-refresh-token"},
		{prefix: ".atlasv1.", match: after(atLeast(60, base64URL)), name: "terraform-token"},
		{prefix: "hooks.slack.com/services/", match: after(atLeast(40, alnum|slash)), name: "slack-webhook"},
		{prefix: "hooks.slack.com/workflows/", match: after(atLeast(40, alnum|slash)), name: "slack-webhook"},
		{prefix: "hooks.slack.com/triggers/", match: after(atLeast(40, alnum|slash)), name: "slack-webhook"},
		{prefix: "/api/webhooks/", match: matchDiscordWebhook, name: "discord-webhook"},
		{prefix: "accountkey=", anyCase: true, match: after(atLeast(86, base64Std)), name: "azure-storage-key"},
		{prefix: "SharedAccessKey=", match: after(atLeast(43, base64Std)), name: "azure-access-key"},
		{prefix: "AKIA", match: matchKeyPair, name: credentialName},
		{prefix: "ASIA", match: matchKeyPair, name: credentialName},
		{prefix: "cookie", anyCase: true, match: matchCookies, name: cookieName},
		{prefix: "TRUE\t/", match: matchCookieJar, name: cookieName},
		{prefix: "FALSE\t/", match: matchCookieJar, name: cookieName},
		{prefix: "?code=", match: after(atLeast(52, base64Any|percent)), name: credentialName}, // the key of an Azure function
		{prefix: "&code=", match: after(atLeast(52, base64Any|percent)), name: credentialName},
		{prefix: "Unseal Key ", match: matchUnsealKey, name: "vault-unseal-key"},
	}
	for prefix := range strings.FieldsSeq(beforeHex("AC") + beforeHex("SK")) {
		rules = append(rules, &rule{prefix: prefix, match: matchTwilioPair, name: "twilio-token"})
	}
	for _, header := range []string{"authorization", "api-key", "x-auth-token", "private-token"} {
		rules = append(rules, &rule{prefix: header, anyCase: true, match: matchHeader, name: "authorization"})
	}
	for _, r := range rules {
		r.labelled = true
	}
	return rules
}

// after returns a matcher for one run that follows the prefix.
func after(body run) func(*scanner, *rule, int) {
	return func(s *scanner, r *rule, i int) { s.maskRun(i+len(r.prefix), body.min, body.alphabet, r.name) }
}

func (s *scanner) maskRun(start, least int, alphabet class, name string) {
	s.mayMask(start)
	if end := s.skip(start, alphabet, longRun); end-start >= least && !s.has(start, emulatorKey) {
		s.add(start, end, byContext, name)
	}
}

// A Telegram bot token is the bot's number, which is public, a colon and a key.
func matchTelegramToken(s *scanner, r *rule, i int) {
	if i >= 8 && digit.all(s.text[i-8:i]) {
		s.maskRun(i+1, 34, base64URL, r.name)
	}
}

func matchDiscordWebhook(s *scanner, r *rule, i int) {
	id := i + len(r.prefix)
	if end := s.skip(id, digit, 20); end-id >= 17 && s.at(end) == '/' {
		s.maskRun(end+1, 60, base64URL, r.name)
	}
}

// matchKeyPair finds the secret of an AWS key in the fields after its ID, as in a CSV file or a table.
func matchKeyPair(s *scanner, r *rule, i int) {
	end := s.skip(i, upper|digit, 21)
	if end-i != 20 {
		return
	}
	for range 2 { // An expiry may stand between them.
		start := s.skipAny(end, ",:|\t ", 8)
		if start == end {
			return
		}
		s.mayMask(start)
		if end = s.skip(start, alnum|plus|slash, 41); end-start == 40 {
			s.maskValue(start, end, issued, r.name)
			return
		}
		end = s.skip(start, upper|digit|hyphen|colon|plus, 32)
	}
}

// matchTwilioPair finds the secret after an account's or a key's ID, as in a login or in a client's arguments.
func matchTwilioPair(s *scanner, r *rule, i int) {
	if end := s.skip(i+2, digit|lowerHex, 32); end == i+34 {
		start := s.skipAny(end, `:,"' `, 4)
		// Another ID may follow, which is longer than a secret.
		s.mayMask(start)
		if last := s.skip(start, alnum, 33); start > end && last-start == 32 {
			s.maskValue(start, last, issued, r.name)
		}
	}
}

func matchUnsealKey(s *scanner, r *rule, i int) {
	if end := s.skip(i+len(r.prefix), digit, 3); s.has(end, ": ") {
		s.maskRun(end+2, 43, base64Std, r.name)
	}
}
