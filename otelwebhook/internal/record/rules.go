package record

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/otelwebhook/admission/otelwebhook/internal/answer"
	"github.com/otelwebhook/admission/otelwebhook/internal/clip"
	"github.com/otelwebhook/admission/otelwebhook/internal/verdict"
)

// maxMatches keeps the search linear: for some patterns each match reads the rest of the text.
const maxMatches = 256

// findRules returns what the pattern's groups match in a denial's message, or else in the warnings.
func (d *Decision) findRules() (rules []string) {
	if d.RulePattern == nil || d.Outcome == verdict.Failed {
		return nil
	}
	if !d.Said.Allowed {
		rules = appendRules(rules, d.RulePattern, d.Said.Message, clip.MaxSearched)
	}
	if len(rules) > 0 {
		return rules
	}
	for _, warning := range d.Said.Warnings {
		firstLine, _, _ := strings.Cut(warning, "\n") // A warning is about one rule, and may go on to quote.
		rules = appendRules(rules, d.RulePattern, firstLine, clip.MaxValue)
	}
	return rules
}

// appendRules appends the rules that are new. The text was cut if it was longer than limit.
func appendRules(rules []string, pattern *regexp.Regexp, text string, limit int) []string {
	mayBeCut := len(text) > limit-utf8.UTFMax
	for _, match := range pattern.FindAllStringSubmatchIndex(text, maxMatches) {
		for group := range slices.Chunk(match[2:], 2) {
			start, end := group[0], group[1]
			if start == end || mayBeCut && end == len(text) {
				continue
			}
			if rule := clip.Value(text[start:end]); len(rules) < answer.MaxListed && !slices.Contains(rules, rule) {
				rules = append(rules, strings.Clone(rule)) // A span must not keep the message alive.
			}
		}
	}
	return rules
}
