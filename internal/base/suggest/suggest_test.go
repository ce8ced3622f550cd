package suggest

import "testing"

func TestHint(t *testing.T) {
	valid := []string{"speed", "entities", "max_delay"}
	for name, want := range map[string]string{
		"entites":  `did you mean "entities"?`,
		"MaxDelay": `did you mean "max_delay"?`,
		"delay":    `did you mean "max_delay"?`,
		"colour":   "valid names: entities, max_delay, speed",
	} {
		if got := Hint(name, valid); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
