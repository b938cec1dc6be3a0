package expr

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
)

// Problem is one fault in an expression's source.
type Problem struct {
	// Line counts from 1 within the source.
	Line    int
	Message string
}

// Problems is the error that Compile gives for a faulty source.
type Problems []Problem

func (p Problems) Error() string {
	messages := make([]string, len(p))
	for i, problem := range p {
		messages[i] = problem.Message
	}
	return strings.Join(messages, "; ")
}

// Compile checks that source gives a value of the wanted kind in each of the scopes. It may read
// a field that only some of them have, provided that it tests for that field.
func Compile(source string, want Kind, scopes ...Scope) (*Expr, error) {
	if len(scopes) == 0 {
		return nil, errors.New("an expression needs a scope")
	}
	if len(source) > maxSourceBytes {
		return nil, Problems{{1, fmt.Sprintf("the expression is longer than %d KiB", maxSourceBytes>>10)}}
	}
	lang, err := loadLanguage()
	if err != nil {
		return nil, fmt.Errorf("set up CEL: %w", err)
	}
	parsed, issues := lang.run.Parse(source)
	if issues.Err() != nil {
		return nil, problemsOf(issues)[:1] // the rest follow from the first
	}
	e := &Expr{source: source}
	checks := make([]*checker, len(scopes))
	facts := map[string]bool{}
	for i, scope := range scopes {
		checks[i] = check(lang, source, want, scope)
		e.history = e.history || checks[i].history
		maps.Copy(facts, checks[i].facts)
	}
	if problems := merge(checks); len(problems) > 0 {
		return nil, problems
	}
	e.facts = slices.Sorted(maps.Keys(facts))
	if e.program, err = plan(lang, source, parsed.NativeRep()); err != nil {
		return nil, Problems{{1, plainTypes.Replace(bounded(err).Error())}}
	}
	return e, nil
}

var numberLiteral = regexp.MustCompile(`^-?\s*[0-9]*\.?[0-9]+([eE][-+]?[0-9]+)?`)

// plan makes a program that picks each function by the values that it meets.
func plan(lang *language, source string, tree *ast.AST) (cel.Program, error) {
	var err error
	runes, variables := []rune(source), Scope{}.variables()
	references := map[int64]*ast.ReferenceInfo{}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if _, ok := variables[e.AsIdent()]; ok {
			// Otherwise each evaluation first looks for a variable named "args.amount".
			references[e.ID()] = ast.NewIdentReference(e.AsIdent(), nil)
		}
		var digits string
		switch n := e.AsLiteral().(type) {
		case types.Uint:
			digits = fmt.Sprint(uint64(n))
		case types.Double: // the parser has rounded it, so go back to the source
			at, _ := tree.SourceInfo().GetOffsetRange(e.ID())
			digits = strings.TrimLeft(numberLiteral.FindString(string(runes[at.Start:])), "- \t\r\n")
			if n < 0 {
				digits = "-" + digits
			}
		default:
			return
		}
		n := parseNumber(digits)
		if failure, failed := n.(*types.Err); failed {
			err = failure
		}
		e.SetKindCase(ast.NewExprFactory().NewLiteral(e.ID(), n))
	}))
	if err != nil {
		return nil, err
	}
	options := []cel.ProgramOption{
		cel.EvalOptions(cel.OptOptimize), // which also finds a bad duration("...") now
		cel.Functions(lang.own...),       //nolint:staticcheck // the only option that can replace a standard operator
	}
	if needsMeter(tree.Expr()) {
		options = append(options, cel.CostTracking(meter{}), cel.CostLimit(maxCost))
	}
	return lang.run.PlanProgram(ast.NewCheckedAST(tree, map[int64]*types.Type{}, references), options...)
}

// plainTypes puts the checker's names for types into the words of the docs.
var plainTypes = strings.NewReplacer("google.protobuf.Timestamp", "timestamp", "google.protobuf.Duration", "duration", "optional_type", "optional")

var (
	intType    = regexp.MustCompile(`\bint\b`)
	noOverload = regexp.MustCompile(`^found no matching overload for '(.+?)' applied to '(.*)'`)
)

func plainType(name string) string {
	return intType.ReplaceAllString(plainTypes.Replace(name), "number")
}

func problemsOf(issues *cel.Issues) Problems {
	var problems Problems
	for _, issue := range issues.Errors() {
		message := strings.Replace(issue.Message, " (in container '')", "", 1)
		if m := noOverload.FindStringSubmatch(message); m != nil {
			message = fmt.Sprintf("cannot apply %s to %s", strings.Trim(m[1], "_@"), plainType(m[2]))
		}
		if cause, ok := strings.CutPrefix(message, "Syntax error: "); ok {
			cause, _, _ = strings.Cut(cause, " expecting {")
			message = fmt.Sprintf("syntax error at column %d: %s", issue.Location.Column()+1, cause)
		}
		problems = append(problems, Problem{max(issue.Location.Line(), 1), bounded(errors.New(message)).Error()})
	}
	return problems
}
