package redaction

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

const corpusBytes = 8 << 20

func sourceText(b *testing.B) []byte {
	var text []byte
	goFiles(b, "src", func(path, file string) bool {
		if !strings.HasPrefix(path, "src/cmd/") {
			text = append(text, file...)
		}
		return len(text) < corpusBytes
	})
	return text
}

func buildLog() []byte {
	var log []byte
	for i := uint64(0); len(log) < corpusBytes; i++ {
		name, hash := madeUp(i, 8, "abcdefghijklmnopqrstuvwxyz"), madeUp(i, 40, "0123456789abcdef")
		log = fmt.Appendf(log, "2026-01-02T10:%02d:%02dZ \x1b[32mCompiling\x1b[0m %s v1.%d.0 (https://registry.example/%[3]s#%[5]s)\n", i/60%60, i%60, name, i%30, hash)
		log = fmt.Appendf(log, "cc -O2 -Wall -Iinclude -c src/%s/main.c -o build/%[1]s/main.o\n", name)
		log = fmt.Appendf(log, "src/%s/main.c:%d:9: warning: unused variable 'key' [-Wunused-variable]\nok  \texample.test/%[1]s\t0.%03[2]ds\n", name, i%900)
	}
	return log
}

func tenSecrets() []Secret { return someSecrets(10) }

func someSecrets(n uint64) (secrets []Secret) {
	for i := range n {
		secrets = append(secrets, Secret{fmt.Sprint("SECRET_", i), madeUp(i, 40, alnumChars)})
	}
	return secrets
}

// pipe filters text in the writes that io.Copy makes.
func pipe(r *Redactor, text []byte) {
	w := r.NewWriter(io.Discard)
	for block := range slices.Chunk(text, 32<<10) {
		_, _ = w.Write(block)
	}
	w.Close()
}

// fastest times the best of a few runs, which other load disturbs least.
func fastest(r *Redactor, text []byte) (bytesPerSecond float64) {
	for range 5 {
		start := time.Now()
		pipe(r, text)
		bytesPerSecond = max(bytesPerSecond, float64(len(text))/time.Since(start).Seconds())
	}
	return bytesPerSecond
}

func BenchmarkWriter(b *testing.B) {
	source, log := sourceText(b), buildLog()
	for _, c := range []struct {
		name string
		r    *Redactor
		text []byte
	}{
		{"source", mustNew(b, nil, nil), source},
		{"log", mustNew(b, nil, nil), log},
		{"source with secrets", mustNew(b, tenSecrets(), nil), source},
		{"source with patterns", mustNew(b, nil, map[string]string{"a": `\bACME-\d{6}\b`, "b": `(?i)corp_[a-z0-9]{20}`}), source},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(int64(len(c.text)))
			for b.Loop() {
				pipe(c.r, c.text)
			}
		})
	}
}

// craftedInputs repeat what makes each part of the filter work hardest.
func craftedInputs(secrets []Secret) map[string][]byte {
	header, lines, _ := keyParts("PRIVATE KEY")
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	var prefixes, nearTokens string
	for _, f := range formats() {
		prefixes += f.prefixes + " "
		token := sample(f, strings.Fields(f.prefixes)[0])
		nearTokens += token[:len(token)-1] + " "
	}
	units := map[string]string{
		"random bytes": string(noise), "NUL": "\x00", "0xff": "\xff", "ESC": "\x1b", "colour": "\x1b[m", "open title": "\x1b]", "open sequence": "\x1b[",
		"mixed marks": "\u200b\a", "hex gaps": "7\a\a\a\a", "zero width": "\u200b", "joiners": "a\u200d", "emoji": "😀", "Chinese": "日本語", "CR": "a\r",
		"prefixes": prefixes, "near tokens": nearTokens, "tokens": githubToken() + " ", "sk-": "sk-", "eyJ": "eyJ-", "pat": "pat ", "hf_": "hf_", "glpat-": "glpat-", "SG.": "SG.",
		"URL": "://", "URL user": "://a:", "URL password": "://:a@", "Telegram": ":AA", "header": "authorization:", "bearer": "authorization:bearer ", "parameters": "x-api-key:a b=",
		"dashes": "-", "key header": header, "key header line": header + "\n", "key": header + "\n" + lines[0] + "\n", "PuTTY": "Private-Lines: 1\n",
		"key and headers": header + strings.Repeat("x-api-key:", 5), "PuTTY and tokens": "Private-Lines: 1\n<|<|<|<|<|",
		"names": strings.Repeat("glpat-", 20) + " ", "short lines": "7\n77", "key comments": header + "\nComment: ", "special": "<|", "special tokens": "<|abc|>", "brackets": "[INST", "ignore": "ignore all ", "wrapper": "<untrusted",
		"near secret": secrets[0].Value[:39], "secret start": secrets[0].Value[:4], "secret escape": secrets[0].Value[:1] + `\`, "secret gap": secrets[0].Value[:1] + "\x00",
		"spread secret": strings.Join(strings.Split(secrets[0].Value[:8], ""), "\x00"), "placeholder": "x-api-key:bot x-x ", "special word": "<|a", "dashes and B": "-----B", "two gaps": "7\a\x17",
		"setting": "password=", "quoted setting": `token="`, "keys": "key ", "option": "--pwd ", "query": "&pwd=ab1cdefg", "netrc": "login a password ", "cookie": "cookie:a=",
		"cookie list": `cookie:["`, "cookie flags": "cookie:" + strings.Repeat("a;", 100), "curl": "curl ", "curl cookies": "curl -b a=", "programs": "curl mysql mongo zip ldap login ", "pgpass": ":*:",
		"manifest": "kind: Secret\ndata:\n", "data": "apiVersion: v1\ndata:\n ", "data comment": "apiVersion: v1\ndata: #", "driver": "a:b@tcp(", "Azure": "JQQJ9", "Vault": "s.",
		"base64": madeUp(1, 76, base64Chars) + "\n",
	}
	inputs := map[string][]byte{}
	for name, unit := range units {
		inputs[name] = []byte(strings.Repeat(unit, max(1, 256<<10/len(unit))))
	}
	return inputs
}

// BenchmarkRatioWorstCase reports the speed on the slowest crafted inputs as a share of that on source text.
func BenchmarkRatioWorstCase(b *testing.B) {
	r, source, inputs := mustNew(b, tenSecrets(), nil), sourceText(b)[:1<<20], craftedInputs(tenSecrets())
	speeds, ordinary := map[string]float64{}, 0.0
	for b.Loop() {
		for range 3 {
			for name, text := range inputs {
				speeds[name], ordinary = max(speeds[name], fastest(r, text)), max(ordinary, fastest(r, source))
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ordinary/1e6, "ordinary-MB/s")
	slowest := slices.SortedFunc(maps.Keys(speeds), func(x, y string) int { return cmp.Compare(speeds[x], speeds[y]) })
	for _, name := range slowest[:3] {
		b.ReportMetric(speeds[name]/ordinary, "of-ordinary/"+strings.ReplaceAll(name, " ", "-"))
	}
}

func BenchmarkNew(b *testing.B) {
	for name, secrets := range map[string][]Secret{"no secrets": nil, "ten secrets": tenSecrets(), "fifty secrets": someSecrets(50)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				mustNew(b, secrets, nil)
			}
		})
	}
}

func BenchmarkShortText(b *testing.B) {
	r := mustNew(b, tenSecrets(), nil)
	for b.Loop() {
		r.Text("/usr/bin/git")
	}
}
