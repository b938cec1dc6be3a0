package manifest

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/rein-harness/rein/internal/spelling"
)

// Command is a program that runs in the sandbox.
type Command struct {
	// Line is a shell line as the manifest states it, or else Args as a shell would spell them.
	Line string
	// Args is nil for a shell line. Its items hold {name} for each argument in Takes.
	Args  []Template
	Takes []string
	Env   map[string]Template
}

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	plainWord    = regexp.MustCompile(`^[\w@%+=:,./{}-]+$`)
	interpreter  = regexp.MustCompile(`^((ba|da|z|k|fi)?sh|python[0-9.]*|node|perl|ruby|php)$`)
	codeFlag     = regexp.MustCompile(`^(-[a-z]*[cep]|--eval|--print)$`)
)

// command reads an argument list or a shell line. d is the tool that it carries out, or nil for a gate.
func (c *compiler) command(n *node, d *definition) *Command {
	if n == nil {
		return nil
	}
	cmd := &Command{}
	if d != nil {
		cmd.Env = c.environment(d.node.get("env"))
	}
	if !n.isList() {
		if cmd.Line = c.words(n); len(c.taken(n, d)) > 0 {
			c.fail(n, "an {argument} in a shell line would be run as code; write the command as a list")
		}
		return cmd
	}
	var words []string
	for i, item := range c.filledList(n) {
		takes := c.taken(item, d)
		switch {
		case len(takes) == 0:
		case i == 0:
			c.fail(item, "an {argument} may not name the program")
		case codeFlag.MatchString(words[i-1]) && slices.ContainsFunc(words, func(word string) bool { return interpreter.MatchString(path.Base(word)) }):
			c.fail(item, "an {argument} after %s would be run as code; pass it as a further item, or read it from standard input", words[i-1])
		}
		words = append(words, c.text(item))
		cmd.Args, cmd.Takes = append(cmd.Args, Template(item.text)), append(cmd.Takes, takes...)
	}
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	cmd.Line = strings.Join(words, " ")
	return cmd
}

// taken lists the arguments that n names in braces. Other braces are the program's own.
func (c *compiler) taken(n *node, d *definition) (names []string) {
	if d == nil {
		return nil
	}
	for _, m := range placeholder.FindAllStringSubmatch(variable.ReplaceAllString(n.text, ""), -1) {
		switch name := m[1]; {
		case slices.Contains(d.certain(), name):
			names = append(names, name)
		case d.given.Fields[name] != nil:
			c.fail(n, "{%s} may be absent; list it in the input's required", name)
		case m[0] == n.text && variableName.MatchString(name):
			c.fail(n, "{%s} is not a required or injected argument%s", name, spelling.Hint(name, d.certain()))
		}
	}
	return names
}

// certain lists the arguments that every call has.
func (d *definition) certain() []string {
	names := slices.Clone(d.Input.required())
	for _, b := range d.Inject {
		names = append(names, b.Name)
	}
	return names
}

func (c *compiler) environment(n *node) map[string]Template {
	env := map[string]Template{}
	for _, item := range c.entries(n) {
		if !variableName.MatchString(item.key) {
			c.fail(item, "is not a valid name for a variable")
		}
		if env[item.key] = ""; !item.isScalar() || item.text != "" {
			env[item.key] = c.template(item)
		}
	}
	return env
}
