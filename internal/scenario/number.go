package scenario

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
)

// Numbers are read here, not by the YAML library, which would take 010 for 8 and
// round 9007199254740993.0.
var (
	decimalNumber = regexp.MustCompile(`^[-+]?(\d+(_\d+)*(\.(\d+(_\d+)*)?)?|\.\d+(_\d+)*)([eE][-+]?\d{1,3})?$`)
	prefixedWhole = regexp.MustCompile(`^[-+]?0(x[[:xdigit:]]+(_[[:xdigit:]]+)*|o[0-7]+|b[01]+(_[01]+)*)$`)
	leadingZero   = regexp.MustCompile(`^[-+]?0[\d_]+$`)
	commaNumber   = regexp.MustCompile(`^[-+]?[\d.]+(,[\d.]+)+$`)
	notFinite     = regexp.MustCompile(`^(?i)[-+]?\.?(nan|inf|infinity)$`)

	errNotNumber = errors.New("not a number")
)

const maxNumberLength = 400

func commaHint(text string) string {
	return fmt.Sprintf("%s has a comma; write a fraction as 1.5, thousands as 1000 or 1_000, and a list as [1, 5]", clip(text))
}

// parseNumber returns the exact value of a number as written.
func parseNumber(text string) (*big.Rat, error) {
	switch {
	case len(text) > maxNumberLength:
	case leadingZero.MatchString(text):
		return nil, fmt.Errorf("%s could be octal or decimal; leave out the leading zero", text)
	case decimalNumber.MatchString(text), prefixedWhole.MatchString(text):
		if number, ok := new(big.Rat).SetString(strings.ReplaceAll(text, "_", "")); ok {
			return number, nil
		}
	case commaNumber.MatchString(text):
		return nil, errors.New(commaHint(text))
	case notFinite.MatchString(text):
		return nil, fmt.Errorf("must be a finite number, not %s (NaN and infinity are refused)", text)
	}
	return nil, errNotNumber
}

func parseBool(text string) (truth, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

// ParseWhole reads a whole number that is not negative, in any way that a scenario may write it.
func ParseWhole(text string) (whole uint64, err error) {
	err = Node{value: &value{Kind: Scalar, Text: text}}.Decode(&whole)
	return whole, err
}
