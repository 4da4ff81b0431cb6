package gitlogin

// Inside, git's signing program is the toolhost binary. It sends what is to be signed
// to the host, which runs the user's own program with the key that was approved.

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/internal/usergit"
	"github.com/toolhost/toolhost/internal/lazy"
	"github.com/toolhost/toolhost/internal/reexec"
)

const (
	signerSocket    = "signer.socket"
	maxPayloadBytes = 16 << 20
)

// committing are the subcommands that commit.gpgSign applies to.
var committing = []string{"commit", "merge", "rebase", "cherry-pick", "revert", "am", "pull"}

// signer is the user's way to sign.
type signer struct {
	outside              Outside
	format, program, key string
}

// These find the options that ask for a signature. The group is any key in the option.
var (
	signsCommit = lazy.Regexp(`^(?:-[aeinqsv]*S|--gpg-sign=?)(.*)$`)
	signsTag    = lazy.Regexp(`^(?:-[af]*s[afm]*$|--sign$|-u|--local-user=?)(.*)$`)
	annotates   = lazy.Regexp(`^(-f?[amF]|--annotate|--message|--file)`)
	ownSigning  = lazy.Regexp(`(?i)^(gpg\.|user\.signingkey|\w+\.gpgsign)`)
)

// signs reports whether the command signs, and the key that it names.
func (c Command) signs(r *repository) (key string, signs bool) {
	if slices.ContainsFunc(c.settings, ownSigning().MatchString) || c.has("--no-gpg-sign", "--no-sign", "--abort", "--quit", "--ff-only") {
		return "", false
	}
	option := signsCommit()
	switch c.subcommand {
	case "fetch", "clone":
		return "", false
	case "push":
		return "", r.isOn("push.gpgsign") || c.has("--signed", "--signed=true", "--signed=if-asked")
	case "tag":
		option = signsTag()
		signs = slices.ContainsFunc(c.arguments, annotates().MatchString) && (r.isOn("tag.gpgsign") || r.isOn("tag.forcesignannotated"))
	default:
		signs = r.isOn("commit.gpgsign")
	}
	for i, argument := range c.arguments {
		if (argument == "-u" || argument == "--local-user") && c.subcommand == "tag" && i+1 < len(c.arguments) {
			return c.arguments[i+1], true
		}
		if match := option.FindStringSubmatch(argument); match != nil {
			return match[1], true
		}
	}
	return "", signs
}

// signer returns nil unless the command signs with a key of the user's.
func (c Command) signer(ctx context.Context, r *repository) *signer {
	key, signs := c.signs(r)
	if !signs {
		return nil
	}
	s := &signer{outside: r.Outside, format: cmp.Or(last(r.all, "gpg.format"), "openpgp"), key: cmp.Or(key, last(r.all, "user.signingkey"))}
	s.program = last(r.users, "gpg."+s.format+".program")
	switch s.format {
	case "openpgp":
		s.program = cmp.Or(s.program, last(r.users, "gpg.program"), "gpg")
	case "x509":
		s.program = cmp.Or(s.program, "gpgsm")
	case "ssh":
		s.program = cmp.Or(s.program, "ssh-keygen")
	default:
		return nil
	}
	if s.key == "" {
		s.key = r.defaultKey(ctx, s.format)
	}
	if s.key == "" {
		return nil
	}
	return s
}

func (r *repository) defaultKey(ctx context.Context, format string) string {
	if format == "ssh" {
		key, _, _ := strings.Cut(r.output(ctx, "/bin/sh", "-c", last(r.users, "gpg.ssh.defaultkeycommand")), "\n")
		return key
	}
	identity := r.ask(ctx, "var", "GIT_COMMITTER_IDENT")
	return identity[:strings.LastIndex(identity, ">")+1]
}

// signature is the host's reply.
type signature struct {
	Signature, Messages []byte
	Failed              bool
}

func (s *Session) lendSigner(ctx context.Context, with *signer, binary string) error {
	s.settings = append(s.settings, usergit.Setting{Key: "gpg." + with.format + ".program", Value: inside + "/signer"})
	script := fmt.Sprintf("#!/bin/sh\nexec %s %s \"$@\"\n", usergit.Quote(binary), reexec.Signer.Argument())
	return errors.Join(s.place("signer", script, 0o755), s.serve(ctx, signerSocket, func(conn net.Conn) {
		var reply signature
		if err := with.sign(ctx, conn, s.dir, &reply); err != nil {
			reply.Failed, reply.Messages = true, fmt.Appendf(reply.Messages, "toolhost: signing outside the sandbox failed: %v\n", err)
		}
		_ = json.NewEncoder(conn).Encode(reply)
	}))
}

// sign signs a commit, a tag or a push, and nothing else. It may leave files below dir.
func (s *signer) sign(ctx context.Context, from io.Reader, dir string, reply *signature) error {
	payload, err := io.ReadAll(io.LimitReader(from, maxPayloadBytes+1))
	if err != nil {
		return err
	}
	startsWith := func(prefix string) bool { return bytes.HasPrefix(payload, []byte(prefix)) }
	if len(payload) > maxPayloadBytes || !slices.ContainsFunc([]string{"tree ", "object ", "certificate version "}, startsWith) {
		return errors.New("only git's commits, tags and pushes are signed")
	}
	run := func(arguments ...string) ([]byte, error) {
		var messages bytes.Buffer
		cmd := s.outside.command(ctx, inHome(s.program), arguments...)
		cmd.Stdin, cmd.Stderr = bytes.NewReader(payload), &messages
		out, err := cmd.Output()
		reply.Messages = messages.Bytes()
		return out, err
	}
	if s.format != "ssh" {
		reply.Signature, err = run("--status-fd=2", "-bsau", s.key)
		return err
	}

	dir, err = os.MkdirTemp(dir, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file, key := filepath.Join(dir, "payload"), inHome(s.key)
	if literal, marked := strings.CutPrefix(s.key, "key::"); marked || strings.HasPrefix(literal, "ssh-") {
		key = filepath.Join(dir, "key.pub")
		err = os.WriteFile(key, []byte(literal), 0o600)
	}
	if err := errors.Join(err, os.WriteFile(file, payload, 0o600)); err != nil {
		return err
	}
	if _, err := run("-Y", "sign", "-n", "git", "-f", key, file); err != nil {
		return err
	}
	reply.Signature, err = os.ReadFile(file + ".sig")
	return err
}

func init() {
	reexec.Register(reexec.Signer, func() {
		if err := signInside(os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, "toolhost:", err)
			os.Exit(1)
		}
	})
}

// signInside acts as gpg or as ssh-keygen, given the arguments that git has for them.
func signInside(arguments []string) error {
	if slices.Contains(arguments, "-bsau") {
		signed, err := requestSignature(os.Stdin)
		_, writeErr := os.Stdout.Write(signed)
		return cmp.Or(err, writeErr)
	}
	if len(arguments) < 3 || arguments[0] != "-Y" || arguments[1] != "sign" {
		return errors.New("signatures cannot be verified in the sandbox")
	}
	payload, err := os.Open(arguments[len(arguments)-1])
	if err != nil {
		return err
	}
	defer payload.Close()
	signed, err := requestSignature(payload)
	if err != nil {
		return err
	}
	return os.WriteFile(payload.Name()+".sig", signed, 0o600)
}

func requestSignature(payload io.Reader) ([]byte, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: inside + "/" + signerSocket})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	_, err = io.Copy(conn, payload)
	var reply signature
	if err := cmp.Or(err, conn.CloseWrite(), json.NewDecoder(conn).Decode(&reply)); err != nil {
		return nil, err
	}
	_, _ = os.Stderr.Write(reply.Messages) // git reads gpg's status there.
	if reply.Failed {
		return nil, errors.New("nothing was signed")
	}
	return reply.Signature, nil
}
