package shell

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// maxBraceWords is how many words one pair of braces is spelled out into. More count as computed.
const maxBraceWords = 256

// word is one argument.
type word struct {
	// value is what the command gets, and text is how a segment spells it.
	value, text string
	// computed is set if the shell will put something else in its place, and glob if it may.
	computed, glob bool
}

// fromInput stands for the arguments that xargs adds.
var fromInput = word{computed: true}

var (
	needsQuotes = regexp.MustCompile("^$|^#|[\\s\\pC\\pZ'\"\\\\$`;&|<>()]")
	globs       = regexp.MustCompile(`[*?]|\[.+\]`)
	// Bash runs the substitution in such a word, however it was quoted, wherever it takes the word for a number or a variable.
	subscript = regexp.MustCompile("\\w\\[[^\\]]*(\\$\\(|`)")
)

func literal(value string) word {
	if needsQuotes.MatchString(value) {
		return word{value: value, text: "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"}
	}
	return word{value: value, text: value}
}

func (w word) option() bool { return strings.HasPrefix(w.value, "-") && w.value != "-" }

// written returns a node as the line has it.
func (r *reader) written(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(r.source))
	return restore(r.source[min(int(node.Pos().Offset()), end):end])
}

func restore(text string) string { return strings.ReplaceAll(text, carriageReturn, "\r") }

// words reads arguments, and spells out their braces.
func (r *reader) words(nodes []*syntax.Word) (all []word) {
	for _, node := range nodes {
		if all = append(all, r.braces(node)...); r.err != nil {
			break
		}
	}
	return all
}

func (r *reader) braces(node *syntax.Word) (all []word) {
	whole, count := r.word(node), 0
	for _, part := range node.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			count += strings.Count(lit.Value, "{")
		}
	}
	if whole.computed = whole.computed || count > 0; count == 0 || count > maxDepth {
		return []word{whole}
	}
	split := &syntax.Word{Parts: slices.Clone(node.Parts)}
	syntax.SplitBraces(split)
	for node, err := range expand.BracesSeq(nil, split) {
		if count++; err != nil || r.err != nil || count > maxBraceWords {
			return []word{whole}
		}
		// The shell drops an empty alternative, so that {,rm} is rm.
		if w := r.word(node); w.value != "" || slices.ContainsFunc(node.Parts, quoted) {
			all = append(all, w)
		}
	}
	return all
}

func quoted(part syntax.WordPart) bool {
	_, bare := part.(*syntax.Lit)
	return !bare
}

// word removes the quotes of one word.
func (r *reader) word(node *syntax.Word) word {
	var value, bare strings.Builder
	computed := false
	var read func(parts []syntax.WordPart, inQuotes bool)
	read = func(parts []syntax.WordPart, inQuotes bool) {
		for _, part := range parts {
			switch p := part.(type) {
			case *syntax.Lit:
				value.WriteString(unescape(p.Value, inQuotes))
				if !inQuotes {
					bare.WriteString(p.Value)
				}
			case *syntax.SglQuoted:
				text := p.Value
				if p.Dollar {
					text, _, _ = expand.Format(&expand.Config{}, text, nil) // only a % can fail, and with no arguments it is text
					text, _, _ = strings.Cut(text, "\x00")
				}
				value.WriteString(text)
			case *syntax.DblQuoted:
				read(p.Parts, true)
			default:
				value.WriteString(r.written(p))
				computed = true
			}
		}
	}
	read(node.Parts, false)
	r.spend(value.Len())
	w := literal(restore(value.String()))
	if w.computed, w.glob = computed, globs.MatchString(bare.String()); computed && !strings.ContainsAny(w.value, " \t\n") {
		w.text = w.value
	} else if computed {
		w.text = `"` + w.value + `"`
	}
	return w
}

// unescape removes backslashes. Within double quotes they escape only a few characters.
func unescape(text string, inQuotes bool) string {
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (!inQuotes || strings.IndexByte("$`\"\\\n", text[i+1]) >= 0) {
			if i++; text[i] == '\n' {
				continue
			}
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

func (r *reader) assignment(a *syntax.Assign) word {
	switch {
	case a.Name == nil:
		return r.word(a.Value)
	case a.Value == nil || a.Index != nil || a.Append:
		text := r.written(a)
		return word{value: text, text: text, computed: true}
	}
	w := r.word(a.Value)
	w.value, w.text = a.Name.Value+"="+w.value, a.Name.Value+"="+w.text
	return w
}
