package show

import "testing"

func TestTextStaysTextInMarkdown(t *testing.T) {
	for text, want := range map[string]string{
		"Run write_file on a.go, then stop.": "Run write_file on a.go, then stop.",
		"one\n# two\r\n- [x] three":          `one \# two - \[x\] three`,
		"![a](http://b) <img src=c> &lt;":    `!\[a\](http\:\/\/b) \<img src=c\> \&lt;`,
		"`a` *b* __c__ ~d~ www.e \\":         "\\`a\\` \\*b\\* \\_\\_c\\_\\_ \\~d\\~ www\\.e \\\\",
		"1. a":                               `1\. a`,
		"--- \x1b[2J":                        `\--- \\x1b\[2J`,
	} {
		if got := markdown(text); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}
