package config

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

func (e *evaluator) functions() map[string]function.Function {
	b := &e.budget
	return map[string]function.Function{
		"env": e.env(),

		"chomp":      stdlib.ChompFunc,
		"format":     guarded(stdlib.FormatFunc, b.affordFormat),
		"formatlist": guarded(stdlib.FormatListFunc, b.affordFormat),
		"join":       guarded(stdlib.JoinFunc, b.affordProduct),
		"lower":      stdlib.LowerFunc,
		"replace":    guarded(stdlib.ReplaceFunc, b.affordProduct),
		"split":      guarded(stdlib.SplitFunc, b.affordSplit),
		"strlen":     stdlib.StrlenFunc,
		"substr":     guarded(stdlib.SubstrFunc, checkNumbers),
		"title":      stdlib.TitleFunc,
		"trim":       guarded(stdlib.TrimFunc, b.affordProduct),
		"trimprefix": stdlib.TrimPrefixFunc,
		"trimspace":  stdlib.TrimSpaceFunc,
		"trimsuffix": stdlib.TrimSuffixFunc,
		"upper":      stdlib.UpperFunc,

		"coalesce":     stdlib.CoalesceFunc,
		"coalescelist": stdlib.CoalesceListFunc,
		"compact":      stdlib.CompactFunc,
		"concat":       stdlib.ConcatFunc,
		"contains":     stdlib.ContainsFunc,
		"distinct":     stdlib.DistinctFunc,
		"element":      guarded(stdlib.ElementFunc, checkNumbers),
		"flatten":      stdlib.FlattenFunc,
		"keys":         stdlib.KeysFunc,
		"length":       stdlib.LengthFunc,
		"lookup":       stdlib.LookupFunc,
		"max":          guarded(stdlib.MaxFunc, checkNumbers),
		"merge":        stdlib.MergeFunc,
		"min":          guarded(stdlib.MinFunc, checkNumbers),
		"reverse":      stdlib.ReverseListFunc,
		"slice":        guarded(stdlib.SliceFunc, checkNumbers),
		"sort":         stdlib.SortFunc,
		"values":       stdlib.ValuesFunc,
		"zipmap":       stdlib.ZipmapFunc,
	}
}

// The errors of env() name no value, so they may always be shown.
var (
	errUnset       = errors.New(`the variable is not set; set it, or give a default, as in env("NAME", "default")`)
	errTwoDefaults = errors.New("it takes a name and at most one default")
)

func (e *evaluator) env() function.Function {
	return function.New(&function.Spec{
		Params:   []function.Parameter{{Name: "name", Type: cty.String}},
		VarParam: &function.Parameter{Name: "default", Type: cty.String, AllowNull: true},
		Type:     function.StaticReturnType(cty.String),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			name := args[0].AsString()
			e.source.variables = append(e.source.variables, name)
			text, set := os.LookupEnv(name)
			switch {
			case len(args) > 2:
				return cty.NilVal, errTwoDefaults
			case set:
				e.readEnv = true
				e.source.private[text] = true
				return e.spellings.value(text), nil
			case len(args) == 2:
				return args[1], nil
			}
			return cty.NilVal, errUnset
		},
	})
}

// guarded returns f, called only with arguments that check accepts. It is for
// functions whose work can far exceed the size of their arguments.
func guarded(f function.Function, check func(args []cty.Value) error) function.Function {
	return function.New(&function.Spec{
		Params:   f.Params(),
		VarParam: f.VarParam(),
		Type:     function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if slices.ContainsFunc(args, func(arg cty.Value) bool { return !arg.IsWhollyKnown() }) {
				return cty.DynamicVal, nil // An argument has an error of its own.
			}
			if err := check(args); err != nil {
				return cty.NilVal, err
			}
			return f.Call(args)
		},
	})
}

func (b *budget) afford(factors ...int) error {
	if !b.spend(factors...) {
		return errors.New("too costly") // The caller's meter says more.
	}
	return nil
}

// weigh returns the size of args, and the most values that one of them holds.
func (b *budget) weigh(args []cty.Value) (size, longest int) {
	for _, arg := range args {
		values, bytes := b.measure(arg, 0)
		size, longest = size+values+bytes, max(longest, values)
	}
	return size, longest
}

func (b *budget) affordProduct(args []cty.Value) error {
	first, _ := b.weigh(args[:1])
	rest, _ := b.weigh(args[1:])
	return b.afford(first, rest)
}

func (b *budget) affordSplit(args []cty.Value) error {
	return b.afford(valueCost, strings.Count(args[1].AsString(), args[0].AsString()))
}

func (b *budget) affordFormat(args []cty.Value) error {
	format := args[0].AsString()
	if regexp.MustCompile(`%[^a-zA-Z%]*[0-9]{3}`).MatchString(format) {
		return errors.New("a width or precision may have at most two digits")
	}
	if regexp.MustCompile(`%[^a-zA-Z%]*[bdeEfgGoxX]`).MatchString(format) {
		if err := checkNumbers(args[1:]); err != nil {
			return err
		}
	}
	size, longest := b.weigh(args)
	return b.afford(strings.Count(format, "%")+1, size+100, longest)
}

func checkNumbers(args []cty.Value) error {
	for _, part := range cty.DeepValues(cty.TupleVal(args)) {
		if unwieldy(part) {
			return errors.New("a number is out of range")
		}
	}
	return nil
}
