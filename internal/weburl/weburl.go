// Package weburl reads and shows URLs that may hold credentials.
package weburl

import (
	"errors"
	"net/url"
	"strings"
)

// Parse accepts an http or https URL. Its errors quote no part of the text.
func Parse(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	switch {
	case err != nil:
		return nil, errors.New("the URL is malformed; percent-encode any special character in it")
	case parsed.Scheme != "http" && parsed.Scheme != "https":
		return nil, errors.New("the URL must start with http:// or https://")
	case parsed.Hostname() == "":
		return nil, errors.New("the URL names no host")
	}
	return parsed, nil
}

// WithoutLogin drops the user and password. The rest keeps its spelling, so that a secret there can still be masked.
func WithoutLogin(text string) string {
	scheme, rest, found := strings.Cut(text, "://")
	if !found {
		return text[strings.LastIndexByte(text, '@')+1:]
	}
	end := strings.IndexAny(rest, "/?#")
	// In a malformed URL the password itself may hold the character that ends the host.
	if _, err := url.Parse(text); err != nil || end < 0 {
		end = len(rest)
	}
	return scheme + "://" + rest[strings.LastIndexByte(rest[:end], '@')+1:]
}

// Bare also drops the query, where a signed URL keeps its signature.
func Bare(text string) string {
	text = WithoutLogin(text)
	if end := strings.IndexAny(text, "?#"); end >= 0 {
		return text[:end]
	}
	return text
}
