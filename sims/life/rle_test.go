package life

import (
	"slices"
	"strings"
	"testing"
)

func TestSpellingsOfOnePattern(t *testing.T) {
	want := [][2]int{{1, 0}, {12, 1}, {0, 3}, {1, 3}}
	for _, text := range []string{
		"x = 13, y = 4, rule = B3/S23\nbo$12bo2$2o!\n",
		"#N name\r\n#C x = 1\r\n\r\nX=13,Y=4,RULE=b3s23\r\nbo$1\r\n2bo\r\n#C between\r\n2$2o!and words after it",
		"x = 13, y = 4, rule = 23/3\n.A$12.A$$AA!",
		"x = 13, y = 4, rule = S23/B3:T20,30\nb o $ 12b o 2$ 2o !",
		"x = 0, y = 0\nbo$12bo2$2o!",
		"#r Life\nbo$12bo2$2o!",
	} {
		p, err := parseRLE(text, 20, 30)
		if err != nil || !slices.Equal(p.cells, want) || p.width != 13 || p.height != 4 {
			t.Errorf("%q: got %+v, %v", text, p, err)
		}
	}
}

func TestRefusalsNameLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"#C\nx = 1, y = 1, rule = B36/S23\no!":    `2: the pattern has the rule "B36/S23"`,
		"x = 1, y = 1, rule = 3/23\no!":           `1: the pattern has the rule "3/23"`,
		"#r 23/36\nx = 1, y = 1\no!":              `1: the pattern has the rule "23/36"`,
		"x = 1, y = 1, rule = B3/S23:P20,30\no!":  "1: the rule \"B3/S23:P20,30\" asks for another grid",
		"x = 21, y = 1\no!":                       "1: a pattern of 21 x 1 cells does not fit in a world of 20 x 30",
		"x = 1, y = 1\no\n30$o!":                  "3: a pattern of 1 x 31 cells does not fit",
		"x = 99999999999999999999999, y = 1\no!":  "does not fit",
		"x = 1, y = 1\n99999999999999999999999o!": "2: a run is longer",
		"x = 1; y = 1\no!":                        "1: the header",
		"x = 2, y = 1\noB!":                       `2: 'B' is not part of`,
		"x = 2, y = 1\n2o":                        `2: the pattern does not end with "!"`,
		"":                                        `1: the pattern does not end with "!"`,
	} {
		if _, err := parseRLE(text, 20, 30); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzRLE(f *testing.F) {
	f.Add("#C a\nx = 3, y = 3, rule = B3/S23\nbo$2bo$3o!")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parseRLE(text, 64, 48)
		if err != nil {
			return
		}
		for _, c := range p.cells {
			if c[0] < 0 || c[0] >= p.width || c[1] < 0 || c[1] >= p.height || p.width > 64 || p.height > 48 {
				t.Fatalf("cell %v of a %d x %d pattern", c, p.width, p.height)
			}
		}
	})
}
