package scenario

import "testing"

func TestSplitSettingsAreChecked(t *testing.T) {
	s := kept(t, wolves, "")
	for set, want := range map[string]string{
		"world.split.above=0":                             "must be above 0",
		"world.split={above: 100, below: 90}":             "three quarters",
		"world.split.max_shards=5000":                     "to 1025",
		"world.split=true":                                "such as {above: 4000}",
		"world={shards: [4, 4], split: {max_shards: 12}}": "world.shards",
		"world.split.every=1":                             "from 2",
		"world.split.abov=1":                              "above",
		"world={partition: keyed, split: {above: 1}}":     "no territories",
	} {
		_, err := s.Edit(Edit{Set: []string{set}})
		wantError(t, err, want)
	}
	got := edited(t, s, Edit{Set: []string{"world.split.above=100"}}).World.Split
	if want := (Split{Above: 100, Below: 50, MaxShards: 64, Every: 8}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAWorldKeepsItsShardsAndHomes(t *testing.T) {
	s := kept(t, wolves, "")
	if edited(t, s, Edit{Set: []string{"params.entities=1"}}).Reshaped() {
		t.Error("a change of params counts as one of the shape")
	}
	for _, step := range []struct {
		set    string
		shards int
	}{{"world.shards=[3, 2]", 6}, {"world.shards=[2, 1]", 6}, {"params.entities=1", 6}, {"world.split.max_shards=9", 9}, {"world.split.max_shards=2", 9}} {
		var err error
		if s, err = Unmarshal(edited(t, s, Edit{Set: []string{step.set}}).Marshal()); err != nil {
			t.Fatal(err)
		}
		if s.Shards() != step.shards || s.Homes() != 1 || !s.Reshaped() {
			t.Errorf("after %s: %d shards and %d homes, want %d and 1", step.set, s.Shards(), s.Homes(), step.shards)
		}
	}
}

func TestRoomsCannotBeSwitchedOff(t *testing.T) {
	s := edited(t, kept(t, wolves, ""), Edit{Set: []string{"world.rooms=true"}})
	wantError(t, Revisable(s, edited(t, s, Edit{Set: []string{"world.rooms=false"}})), "cannot be switched off")
}

func TestASplitThatIsUnsetBecomesNothing(t *testing.T) {
	with := edited(t, kept(t, wolves, ""), Edit{Set: []string{"world.split={above: 150, below: 20, every: 4}"}})
	changes := Changes(with, edited(t, with, Edit{Unset: []string{"world.split"}}))
	for _, c := range changes {
		if c.To != "nothing" {
			t.Errorf("%s becomes %s", c.Path, c.To)
		}
	}
	if len(changes) != 4 {
		t.Errorf("the changes are %v", changes)
	}
}
