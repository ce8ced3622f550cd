package replay_test

import (
	"fmt"
	"testing"
)

func TestQuestionsAboutAHistory(t *testing.T) {
	s := record(t)
	n := replay(t, s.archive)
	s.seek(n, 50)
	for question, answer := range map[string]string{
		"inputs":                          `(?s)\n3 +0 +world +award .*ann.*\n6 +0 +spawn +wanderer +scout .*\n45 .*\n70 +0 +destroy .*4 inputs in ticks 0 to 100\.`,
		"inputs --name award --limit 1":   `1 input in ticks 0 to 3\. For more, pass --from 3 --from-index 1\.`,
		"inputs --from 3 --from-index 1":  `3 inputs in ticks 3 to 100\.`,
		"inputs --player scout":           `(?s)spawn.*1 input in`,
		"inputs --key scout":              `(?s)spawn.*1 input in`,
		"inputs --name award --from 50":   `^0 inputs in`,
		"inputs --name leave":             `^0 inputs in`,
		"inputs --from 7 --to 44":         `^0 inputs in ticks 7 to 44\.`,
		"inputs --from 45 --to 45 --json": `"inputs":\[\{"tick":45,"index":0,"kind":"world","name":"award",.*"value":\{"player":"bob","points":9\}\}\]`,

		"trace --key scout --to 6":                          `\n6 +\d +input spawn wanderer of scout +created\n`,
		"trace --key scout --from 8 --to 8":                 `\n8 +0 +processor wander +position.x: 198.5 -> 199.5\n\n1 change in tick 8\.`,
		"trace " + s.scout + " --from 9 --to 9":             `(?s)processor wander .*\n9 +1 +exchange +handed off\n +entity.shard: 0 -> 1\n`,
		"trace --key scout --from 30 --to 31":               `(?s)\n31 +1 +processor blow +position.y: 50 -> 52\n.*3 changes`,
		"trace --key scout --from 70":                       `\n70 +1 +input destroy .* destroyed\n`,
		"trace --key scout --from 10 --limit 2":             `2 changes in ticks 10 to 11\. For more, pass --from 12\.`,
		"trace --key scout --fragments velocity":            `2 changes in ticks 0 to 100\.`,
		"trace --key scout --from 8 --to 8 --json":          `"stage":"processor","processor":"wander","input":null,"fields":\[\{"field":"position.x","from":198.5,"to":199.5\}\]`,
		"diff 6 --fragments velocity":                       `(?s)entities: 30 -> 31\n.*` + s.scout + ` .* created\n.*1 of 1 entity that differs between tick 5 and tick 6\.`,
		"diff 90 8 --limit 2":                               `2 of 31 entities that differ between tick 90 and tick 8\.`,
		"diff 8 10 --json --entity " + s.scout:              `"what":"handed off",.*\{"field":"position.x","from":199.5,"to":201.5\}`,
		"diff 8 8":                                          `^0 of 0 entities`,
		"find entities --above 30":                          `^In tick 6, entities goes from 30 to 31\.`,
		"find entities --above 30 --from 9":                 `^In tick 9, entities is already 31\.`,
		"find entities --below 31 --from 6 --bisect":        `^In tick 70, entities goes from 31 to 30\.`,
		"find steps --above 0.5":                            `^Not past the bound in ticks 0 to 100; at the end, steps is 0\.`,
		"find entities --below 31 --from 6 --json":          `"before":31,.*"found":true,.*"tick":70,.*"value":30`,
		"find entities --above 18446744073709551615 --json": `"found":false,.*"tick":null`,
	} {
		do(n, "history %s", question).Prints(t, answer)
	}
	for question, refusal := range map[string]string{
		"inputs --from 9 --to 3":          "ends before it starts",
		"inputs --from 101":               "goes from tick 0 to 100",
		"inputs --limit 10001":            "at most 10000",
		"inputs --name awrd":              `did you mean "award"`,
		"inputs --key a --player b":       "not both",
		"diff 99999":                      "tick 99999 is outside",
		"diff 0":                          "none before it",
		"trace":                           "--player KEY",
		"trace 12345":                     "there is no entity 12345",
		"trace --key nobody":              `no entity has the key "nobody"`,
		"trace --key scout --fragments x": `there is no fragment "x"`,
		"diff 5 101":                      "goes from tick 0 to 100",
		"diff 3 --entity " + s.scout:      fmt.Sprintf("there is no entity %s in tick 2", s.scout),
		"find steps":                      "give a bound",
		"find steps --above NaN":          "is not a number",
		"find step --above 1":             `"steps"`,
	} {
		do(n, "history %s", question).Fails(t, refusal)
	}
	s.expectAt(n, 50)
}
