package expr

import (
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/decls"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
)

const (
	maxSourceBytes = 8 << 10
	maxNesting     = 100
	maxRange       = 10_000
)

// language is CEL as manifests use it. One environment parses and runs, and the other checks types.
type language struct {
	run, check *cel.Env
	// own replaces some of the functions of run.
	own []*functions.Overload
}

var loadLanguage = sync.OnceValues(func() (*language, error) {
	run, err := cel.NewEnv(
		cel.OptionalTypes(), ext.Strings(), ext.Lists(ext.ListsMaxRangeSize(maxRange)), ext.Math(), ext.Bindings(), ext.TwoVarComprehensions(),
		cel.Function("sum", cel.MemberOverload("list_sum", []*cel.Type{cel.ListType(cel.IntType)}, cel.IntType), cel.SingletonUnaryBinding(sum)),
		cel.ParserRecursionLimit(maxNesting), cel.EnableIdentifierEscapeSyntax(), cel.CustomTypeAdapter(adapter{}),
	)
	if err != nil {
		return nil, err
	}
	check, err := checkingEnv(run)
	if err != nil {
		return nil, err
	}
	bound := map[string]*functions.Overload{}
	for _, fn := range run.Functions() {
		bindings, err := fn.Bindings()
		if err != nil {
			return nil, err
		}
		for _, b := range bindings {
			bound[b.Operator] = b
		}
	}
	stock := func(name string) functions.FunctionOp { return caller(bound[name]) }
	return &language{run, check, append(numeric(stock), prepaid(stock)...)}, nil
})

// caller calls a function of CEL's as its interpreter would.
func caller(o *functions.Overload) functions.FunctionOp {
	return func(args ...ref.Val) ref.Val {
		switch {
		case o.OperandTrait != 0 && !args[0].Type().HasTrait(o.OperandTrait):
			return types.NewErr("cannot apply %s to %s", strings.Trim(o.Operator, "_"), typeName(args[0]))
		case len(args) == 1 && o.Unary != nil:
			return o.Unary(args[0])
		case len(args) == 2 && o.Binary != nil:
			return o.Binary(args[0], args[1])
		default:
			return o.Function(args...)
		}
	}
}

// kindTypes gives the checker's type for each kind that it can hold an expression to.
// Objects stay dynamic, since their fields are checked against their shapes.
var kindTypes = map[Kind]*types.Type{
	Bool: types.BoolType, Number: types.IntType, String: types.StringType,
	List: types.NewListType(types.DynType), timestamp: types.TimestampType,
}

// cast names the function, known only to the checker, that gives its argument a kind.
func cast(k Kind) string { return fmt.Sprintf("@cast%d", k) }

// checkingEnv declares the functions of run with int in place of every type of number.
func checkingEnv(run *cel.Env) (*cel.Env, error) {
	options := []cel.EnvOption{
		cel.CustomTypeProvider(run.CELTypeProvider()),
		cel.ASTValidators(cel.ValidateRegexLiterals()),
	}
	for name := range (Scope{}).variables() {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	for kind, t := range kindTypes {
		options = append(options, cel.Function(cast(kind), cel.Overload(cast(kind), []*cel.Type{cel.DynType}, t)))
	}
	for name, fn := range run.Functions() {
		if fn.IsDeclarationDisabled() || name == "uint" {
			continue
		}
		var overloads []cel.FunctionOpt
		seen := map[string]bool{}
		for _, o := range fn.OverloadDecls() {
			args := oneNumberEach(o.ArgTypes())
			signature := fmt.Sprint(o.IsMemberFunction(), args)
			if seen[signature] {
				continue
			}
			seen[signature] = true
			declare := decls.Overload
			if o.IsMemberFunction() {
				declare = decls.MemberOverload
			}
			overloads = append(overloads, declare(o.ID(), args, oneNumber(o.ResultType())))
		}
		options = append(options, cel.Function(name, overloads...))
	}
	return cel.NewCustomEnv(options...)
}

func oneNumber(t *types.Type) *types.Type {
	switch t.Kind() {
	case types.DoubleKind, types.UintKind:
		return types.IntType
	case types.ListKind:
		return types.NewListType(oneNumber(t.Parameters()[0]))
	default:
		return t
	}
}

func oneNumberEach(all []*types.Type) []*types.Type {
	out := make([]*types.Type, len(all))
	for i, t := range all {
		out[i] = oneNumber(t)
	}
	return out
}
