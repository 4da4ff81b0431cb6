package config

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/toolhost/toolhost/governance"
)

// A schema says what a body may hold, and where in a Policy each part goes.
type schema struct {
	settings settings
	// blocks may each stand once, and have no label.
	blocks map[string]settings
	// labelled blocks may repeat. Each is read by its function.
	labelled map[string]func(*hcl.Block)
}

type settings map[string]reader

func (d *decoder) policySchema() schema {
	p := d.policy
	return schema{
		settings: settings{
			"state_dir":  word(&p.StateDir),
			"state_mode": toggle(&p.SharedState, "local", "shared"),
			"guidance":   d.guidance,
			"examples":   d.examples,
			// These have been read already.
			"include": nil,
			"only_on": nil,
		},
		blocks: map[string]settings{
			"process": {
				"root":                 word(&p.Process.Root),
				"default_workdir":      word(&p.Process.DefaultWorkdir),
				"search_paths":         list(&p.Process.SearchPaths),
				"backend":              word(&p.Process.Backend),
				"node":                 word(&p.Process.Node),
				"required_confinement": word(&p.Process.RequiredConfinement),
				"use_process_tree":     boolean(&p.Process.UseProcessTree),
			},
			"toolrunner": {"hardening_profile": word(&p.HardeningProfile)},
			"environment": {
				"base":      table(&p.Environment.Base),
				"inherit":   boolean(&p.Environment.Inherit),
				"overrides": list(&p.Environment.Overrides),
				"secrets":   list(&p.Environment.Secrets),
			},
			"limits": {
				"timeout":             duration(&p.Limits.Timeout),
				"stdin_bytes":         size(&p.Limits.StdinBytes),
				"stdout_bytes":        size(&p.Limits.StdoutBytes),
				"stderr_bytes":        size(&p.Limits.StderrBytes),
				"argument_count":      count(&p.Limits.ArgumentCount),
				"argument_bytes":      size(&p.Limits.ArgumentBytes),
				"environment_count":   count(&p.Limits.EnvironmentCount),
				"environment_bytes":   size(&p.Limits.EnvironmentBytes),
				"model_output_bytes":  size(&p.Limits.ModelOutputBytes),
				"stored_output_bytes": size(&p.Limits.StoredOutputBytes),
				"retention_bytes":     size(&p.Limits.RetentionBytes),
				"concurrency":         count(&p.Limits.Concurrency),
				"job_timeout":         duration(&p.Limits.JobTimeout),
				"job_count":           count(&p.Limits.JobCount),
			},
			"shell": {
				"allow":           boolean(&p.Shell.Allow),
				"expose_tool":     boolean(&p.Shell.ExposeTool),
				"executable":      word(&p.Shell.Executable),
				"approval":        word(&p.Shell.Approval),
				"allow_untrusted": boolean(&p.Shell.AllowUntrusted),
			},
			"tools": {
				"default_mode": word(&p.Tools.DefaultMode),
				"bundles":      list(&p.Tools.Bundles),
				"tier":         word(&p.Tools.Tier),
				"allow":        list(&p.Tools.Allow),
				"deny":         list(&p.Tools.Deny),
			},
			"approval": {
				"untrusted_shell_requires_approval": boolean(&p.Approval.UntrustedRequiresApproval),
				"timeout":                           duration(&p.Approval.Timeout),
			},
			"redaction": {"patterns": table(&p.Patterns)},
			"sandbox":   p.sandboxSettings(),
			"changes":   p.Changes.settings(),
			"audit":     p.Collector.settings(),
		},
		labelled: map[string]func(*hcl.Block){
			"executable": d.executable, "profile": d.profile, "backend": d.backend, "toolchain": d.toolchain, "node": d.node,
			"use": func(block *hcl.Block) { d.body("use", "a use block", block.Body, schema{}) },
		},
	}
}

// sectionSchema has what may depend on the confinement.
func (d *decoder) sectionSchema() schema {
	s := schema{
		settings: settings{"guidance": d.guidance, "examples": d.examples}, blocks: map[string]settings{},
		labelled: map[string]func(*hcl.Block){"executable": d.executable, "toolchain": d.toolchain},
	}
	for _, name := range []string{"environment", "limits", "sandbox", "shell"} {
		s.blocks[name] = d.top.blocks[name]
	}
	return s
}

// guidanceHere returns the guidance of the file that is being read.
func (d *decoder) guidanceHere() *Guidance {
	name, all := cmp.Or(d.file.pack, strings.TrimSuffix(filepath.Base(d.file.path), ".hcl")), &d.policy.Guidance
	if len(*all) == 0 || (*all)[len(*all)-1].Pack != name {
		*all = append(*all, Guidance{Pack: name})
	}
	return &(*all)[len(*all)-1]
}

func (d *decoder) guidance(v value) {
	var text string
	prose(&text)(v)
	g := d.guidanceHere()
	g.Text = strings.TrimSpace(text + "\n" + g.Text)
}

func (d *decoder) examples(v value) { list(&d.guidanceHere().Examples)(v) }

func (d *decoder) executable(block *hcl.Block) {
	at := d.entryFor(block.Labels[0])
	k, entry, rules := key("executable").at(at), &d.policy.Executables[at], 0
	d.yieldToDecision(k, entry, block)
	_, decided := d.writers[k.dot("decision")]
	// Whoever gives the decision also says whom it is for.
	untrusted := boolean(&entry.AllowUntrusted)
	if decided {
		untrusted = nil
	}
	d.block(k, block, schema{
		settings: settings{
			"path":            word(&entry.Path),
			"decision":        word(&entry.Decision),
			"allow_untrusted": untrusted,
			"sha256":          word(&entry.SHA256),
			"flags":           list(&entry.Flags),
		},
		blocks: accessSettings(&entry.Access, &entry.Login),
		labelled: map[string]func(*hcl.Block){"rule": func(block *hcl.Block) {
			rules++
			d.addRule(k, entry, block)
		}},
	})
	if !decided && rules == 0 && entry.Decision == governance.Deny {
		d.reviewLiftedDeny(k, *entry)
	}
	// A block with nothing else to say allows its program.
	if _, decided := d.writers[k.dot("decision")]; !decided && rules == 0 && len(entry.Rules) == 0 && !entry.GivesAccess() {
		d.writers[k.dot("decision")] = writer{file: d.file, section: d.section, value: cty.StringVal(string(governance.Allow)), implied: true}
		d.place(k.dot("decision"), block.LabelRanges[0])
	}
}

func (d *decoder) rule(k key, block *hcl.Block) governance.Rule {
	rule := governance.Rule{Name: block.Labels[0]}
	match, notMatch := list(&rule.Match), list(&rule.NotMatch)
	if d.file.pack != "" {
		match, notMatch = nil, nil // Tests have tried them.
	}
	d.block(k, block, schema{blocks: accessSettings(&rule.Access, &rule.Login), settings: settings{
		"decision":         word(&rule.Decision),
		"subcommands":      listOrNone(&rule.Subcommands),
		"flags":            list(&rule.Flags),
		"required_flags":   list(&rule.RequiredFlags),
		"flag_values":      listTable(&rule.FlagValues),
		"unless_flags":     listTable(&rule.UnlessFlags),
		"operand_patterns": listOrNone(&rule.OperandPatterns),
		"operands":         operands(&rule.Operands),
		"max_operands":     optionalCount(&rule.MaxOperands),
		"allow_untrusted":  boolean(&rule.AllowUntrusted),
		"reason":           prose(&rule.Reason),
		"match":            match,
		"not_match":        notMatch,
	}})
	if k := k.dot("subcommands"); rule.Decision == governance.Allow && rule.Subcommands != nil && len(rule.Subcommands) == 0 && !d.source.unread[k] {
		d.fail(d.source.places[k], "Empty subcommands", "An empty list would allow every subcommand. List those to allow, or leave subcommands out to cover them all.")
	}
	return rule
}

func (d *decoder) profile(block *hcl.Block) {
	profile := d.policy.Profiles[block.Labels[0]]
	d.block(key("profile").named(block.Labels[0]), block, schema{settings: settings{
		"allow": list(&profile.Allow),
		"deny":  list(&profile.Deny),
		"nodes": list(&profile.Nodes),
	}})
	d.policy.Profiles[block.Labels[0]] = profile
}

func (d *decoder) backend(block *hcl.Block) {
	backend, repeated := d.policy.Backends[block.Labels[0]]
	if k := key("backend").named(block.Labels[0]); repeated && d.source.places[k].Filename != d.file.name {
		d.fail(block.DefRange, "Duplicate backend block", "The same block already stands at "+d.source.where(d.source.places[k])+". Keep one.")
	}
	d.block(key("backend").named(block.Labels[0]), block, schema{settings: settings{
		"path":   word(&backend.Path),
		"args":   list(&backend.Args),
		"sha256": word(&backend.SHA256),
		"config": table(&backend.Config),
	}})
	d.policy.Backends[block.Labels[0]] = backend
}
