package redaction

// This file is about the secrets of .env files that are made of words.

import (
	"bytes"
	"slices"
	"strings"
)

// passphrasePrefix starts the name of a found secret that no command needs.
const passphrasePrefix = foundPrefix + "passphrase:"

// commandWords are what subcommands are made of, as in delete-db-instance.
var commandWords = strings.Fields(`abort accept add admin all amend apply approve assign associate assume attach authorize branch build
	cancel change checkout clean clear clone close commit config copy create delete deploy deregister describe destroy detach disable
	disassociate download drop dump edit enable erase eval exec execute export fetch filter flush for force get grant import init insert
	install invoke kill list login logout merge migrate modify move no patch prune publish pull purge push put reboot rebase register
	release remove rename replace reset restart restore revert revoke rollback rotate run scale send set show start stop sync terminate
	truncate uninstall unpublish unset update upgrade upload wipe write`)

// AsPassphrase returns a secret of [FileSecrets], changed so that [Redactor.QuoteForRecord]
// masks it whole if it is a passphrase: three words or more, or words with a number. It
// must hold no shell syntax, option, path, program's name or usual word of a subcommand.
func AsPassphrase(secret Secret, isProgram func(name string) bool) Secret {
	name, found := strings.CutPrefix(secret.Name, foundPrefix)
	value := []byte(secret.Value)
	if !found || len(value) > 256 || strings.ContainsAny(strings.ReplaceAll(secret.Value, " ", ""), shellSyntax+"/=~") {
		return secret
	}
	words := 0
	for text := range wordsOf(value) {
		if slices.Contains(commandWords, strings.ToLower(string(text))) {
			return secret
		}
		words++
	}
	steers := func(field string) bool { return !alnum.has(field[0]) || isProgram(field) }
	if words < 3 && !digit.any(value) || !letter.any(value) || slices.ContainsFunc(strings.Fields(secret.Value), steers) {
		return secret
	}
	return Secret{passphrasePrefix + name, secret.Value}
}

// standsAlone reports whether the text from start to end is no part of an option, a path or a longer name.
func (s *scanner) standsAlone(start, end int) bool {
	const joined = word | hyphen | dot | slash
	return !joined.has(s.at(start-1)) && !joined.has(s.at(end))
}

// isPlainName reports whether a value reads as a name in code, of one word or two.
func isPlainName(value []byte) bool {
	if !(letter | hyphen | underscore).all(value) || len(value) > 32 {
		return false
	}
	words := 0
	for range wordsOf(value) {
		words++
	}
	return words < 3 && (isWording(value) || namesStage(value))
}

// namesStage recognizes myapp_dev, which a project also calls its database and its container.
func namesStage(value []byte) bool {
	at := bytes.LastIndexAny(value, "_-")
	return at > 0 && slices.Contains([]string{"dev", "development", "test", "local"}, string(value[at+1:]))
}

// isOtherName reports whether a secret that isPlainName stands, from start to end, for something else.
func (s *scanner) isOtherName(value []byte, start, end int) bool {
	// One letter before it may be an option or an escape, and so may the digits of %3D.
	continues := word.has(s.at(start-1)) && word.has(s.at(start-2)) && letter.has(s.at(start-2))
	if continues || (letter | underscore).has(s.at(end)) {
		return true
	}
	if !namesStage(value) || s.at(start-1) == ':' && s.at(end) == '@' {
		return false
	}
	before := s.text[max(0, start-maxNameBytes):start]
	before = bytes.ToLower(before[bytes.LastIndexByte(before, '\n')+1:])
	return !slices.ContainsFunc([]string{"pass", "pwd", "secret", "token", "key", "-p"}, func(sign string) bool {
		return bytes.Contains(before, []byte(sign))
	})
}
