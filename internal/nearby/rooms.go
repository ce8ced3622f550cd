package nearby

import (
	"sort"

	"github.com/throng-sim/throng/internal/post"
	"github.com/throng-sim/throng/internal/strips"
)

// sortByRoom brings the items of each room together. rooms[i] is the room of items[i].
func sortByRoom(rooms []post.Key, items []strips.Item) { sort.Sort(byRoom{rooms, items}) }

type byRoom struct {
	rooms []post.Key
	items []strips.Item
}

func (b byRoom) Len() int { return len(b.rooms) }

func (b byRoom) Less(i, j int) bool {
	x, y := b.rooms[i], b.rooms[j]
	return x.High < y.High || x.High == y.High && x.Low < y.Low
}

func (b byRoom) Swap(i, j int) {
	b.rooms[i], b.rooms[j] = b.rooms[j], b.rooms[i]
	b.items[i], b.items[j] = b.items[j], b.items[i]
}
