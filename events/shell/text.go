package shell

import "strings"

// matches reports whether text fits one of the patterns, which are separated by | and in which * matches anything.
// The tables use it in place of regular expressions, which would have to be compiled each time a hook starts.
func matches(patterns, text string) bool {
	for {
		end := strings.IndexByte(patterns, '|')
		if end < 0 {
			return fits(patterns, text)
		}
		// Most patterns differ from the text in their first or last byte, which is quick to see.
		if end == 0 || text == "" || (patterns[0] == '*' || patterns[0] == text[0]) && (patterns[end-1] == '*' || patterns[end-1] == text[len(text)-1]) {
			if fits(patterns[:end], text) {
				return true
			}
		}
		patterns = patterns[end+1:]
	}
}

func fits(pattern, text string) bool {
	piece, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return piece == text
	}
	text, ok := strings.CutPrefix(text, piece)
	for ok {
		if piece, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(text, piece)
		}
		_, text, ok = strings.Cut(text, piece)
	}
	return false
}

// listed reports whether name is in a list that is separated by spaces.
func listed(list, name string) bool {
	for item := range strings.SplitSeq(list, " ") {
		if item == name {
			return name != ""
		}
	}
	return false
}

// consistsOf reports whether text is made of ASCII letters, digits and the characters in others.
func consistsOf(text, others string) bool {
	for i := range len(text) {
		if c := text[i]; !isLetter(c) && (c < '0' || c > '9') && strings.IndexByte(others, c) < 0 {
			return false
		}
	}
	return true
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func cutAnyPrefix(text string, prefixes ...string) (string, bool) {
	for _, prefix := range prefixes {
		if rest, ok := strings.CutPrefix(text, prefix); ok {
			return rest, true
		}
	}
	return text, false
}
