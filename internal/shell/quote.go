// Package shell quotes text for a POSIX shell.
package shell

import "strings"

const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:@%+,-"

// Quote returns text as one word that the shell does not expand.
func Quote(text string) string {
	if text != "" && strings.Trim(text, plain) == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Join quotes each word, and joins them with spaces.
func Join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
		// NAME=VALUE means something only as the first word.
		if name, value, found := strings.Cut(word, "="); i > 0 && found && Quote(name) == name && Quote(value) == value {
			quoted[i] = word
		}
	}
	return strings.Join(quoted, " ")
}
