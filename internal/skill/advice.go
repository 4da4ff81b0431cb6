package skill

// This file checks the packs' examples against the policy.

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
)

// advice is a pack's guidance, with its examples sorted by what the policy makes of them.
type advice struct {
	Text string
	// Demands say which options the policy wants on the program's lines.
	Demands    []string
	Free, Asks []string
	Refused    []refusal
}

// refusal is an example, with the reason of the rule that denies it, if that has one.
type refusal struct{ Line, Reason string }

// ruling is what a model's call of a command line comes to. rule is nil if none of the policy's own decided.
type ruling struct {
	line     string
	decision governance.Decision
	rule     *governance.Rule
}

// adviser judges examples for one profile of a policy.
type adviser struct {
	policy  *config.Policy
	profile string
}

// advise leaves out a pack of which nothing may be run.
func (ad adviser) advise(ctx context.Context) (all []advice, err error) {
	for _, guidance := range ad.policy.Guidance {
		a := advice{Text: guidance.Text}
		for _, example := range guidance.Examples {
			if err := ad.add(ctx, &a, example); err != nil {
				return nil, err
			}
		}
		if len(guidance.Examples) == 0 || len(a.Free)+len(a.Asks)+len(a.Demands) > 0 {
			all = append(all, a)
		}
	}
	return all, nil
}

// add sorts an example into a, once it has been given the options that rules demand.
func (ad adviser) add(ctx context.Context, a *advice, example string) error {
	r, err := ad.decide(ctx, example)
	var met []*governance.Rule
	for err == nil && r.rule != nil && len(r.rule.UnlessFlags) > 0 && !slices.Contains(met, r.rule) {
		met = append(met, r.rule)
		if text := demand(r); !slices.Contains(a.Demands, text) {
			a.Demands = append(a.Demands, text)
		}
		r, err = ad.adapt(ctx, r)
	}
	switch {
	case r.decision == governance.Allow:
		a.Free = append(a.Free, r.line)
	case r.decision == governance.Ask:
		a.Asks = append(a.Asks, r.line)
	case r.rule != nil:
		a.Refused = append(a.Refused, refusal{r.line, oneLine(r.rule.Reason)})
	default:
		a.Refused = append(a.Refused, refusal{Line: r.line})
	}
	return err
}

// adapt returns the mildest ruling on r's line with the options that excuse it from r's
// rule, at the start or at the end. It returns r if they do not help.
func (ad adviser) adapt(ctx context.Context, r ruling) (best ruling, err error) {
	best = r
	program, rest, _ := strings.Cut(r.line, " ")
	options := excuse(r.rule)
	if strings.Contains(options, "*") || governance.Argv(options) == nil {
		return best, nil // A pattern is no value to pass.
	}
	for _, line := range []string{program + " " + options + " " + rest, r.line + " " + options} {
		tried, err := ad.decide(ctx, strings.TrimSpace(line))
		if err != nil {
			return best, err
		}
		if tried.rule != r.rule && (best.rule == r.rule || best.decision.IsStricterThan(tried.decision)) {
			best = tried
		}
	}
	return best, nil
}

// excuse returns options that meet a rule's UnlessFlags, with values that are no patterns if there are such.
func excuse(rule *governance.Rule) string {
	var words []string
	for _, names := range slices.Sorted(maps.Keys(rule.UnlessFlags)) {
		name, _, _ := strings.Cut(names, "|")
		words = append(words, strings.TrimSpace(name))
		if values := rule.UnlessFlags[names]; len(values) > 0 {
			plain := slices.IndexFunc(values, func(value string) bool { return !strings.Contains(value, "*") })
			words = append(words, values[max(plain, 0)])
		}
	}
	return strings.Join(words, " ")
}

// demand says what the rule of a ruling wants, and why.
func demand(r ruling) string {
	program, _, _ := strings.Cut(r.line, " ")
	if len(r.rule.Subcommands) > 0 {
		program += " " + strings.Join(r.rule.Subcommands, ", ")
	}
	outcome := "is refused"
	if r.decision == governance.Ask {
		outcome = "asks"
	}
	return oneLine(fmt.Sprintf("%s %s unless it has `%s`. %s", program, outcome, excuse(r.rule), r.rule.Reason))
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// decide judges a line as a model's call, run directly if it can be.
func (ad adviser) decide(ctx context.Context, line string) (ruling, error) {
	request := host.Request{Command: line}
	if argv := governance.Argv(line); argv != nil {
		request = host.Request{Executable: argv[0], Arguments: argv[1:]}
	}
	explanation, err := host.Preview(ctx, ad.policy, host.Options{Profile: ad.profile}, request)
	r := ruling{line: line, decision: explanation.Decision}
	for _, entry := range ad.policy.Executables {
		for i, rule := range entry.Rules {
			if explanation.Gate == "executable."+entry.Name()+".rule."+rule.Name {
				r.rule = &entry.Rules[i]
			}
		}
	}
	return r, err
}
