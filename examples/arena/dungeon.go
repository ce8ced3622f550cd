package main

import (
	"fmt"

	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/signals"
)

const (
	portalRadius = 6
	boardingTime = 2  // seconds from the first step into the portal until it takes all who stand there
	dungeonTime  = 60 // seconds
	monsterCount = 5
)

// Portal leads from the field to a new dungeon for each party.
type Portal struct {
	// Leaves is the tick in which the party that is forming goes in, or zero.
	Leaves uint64
}

// Monster marks what a party has come to shoot.
type Monster struct{}

// Dungeon is the value of a room.
type Dungeon struct {
	Monsters int32
	// Closes is the tick in which the time is up, and Occupied the last in which a player was in it or on the way.
	Closes, Occupied uint64
	// Over is set once the party has been sent out.
	Over bool
}

// dungeons holds what every dungeon is made of, and where.
type dungeons struct {
	*game
	values, monster *ecs.Bundle
	// The portal stands at the centre of the field, and a party arrives at the centre of its room. It comes back at the exit.
	centre, exit space.Position
}

// addDungeon needs addCombat. After addBots, its monsters shoot. It adds nothing to a world without rooms.
func addDungeon(g *game, c *throng.Config) {
	if !c.World.Rooms {
		return
	}
	sim := c.Simulation
	throng.Fragment[Portal](sim, "portal", throng.Replicated())
	throng.Fragment[Dungeon](sim, "dungeon", throng.Replicated())
	throng.Tag[Monster](sim, "monster", throng.Replicated())
	g.shown = append(g.shown, "portal", "dungeon", "monster")

	centre := space.Position{X: float64(g.world.Width / 2), Y: float64(g.world.Height / 2)}
	monster := ecs.NewBundle(c.Registry, centre, space.Room{}, Profile{Name: ecs.NewText[[24]byte]("monster"), Team: botTeam}, Monster{})
	if _, armed := ecs.TypeOf[Aim](c.Registry); armed {
		monster = monster.With(Aim{})
	}
	portal := c.Template("portal", ecs.NewBundle(c.Registry, centre, Portal{}))
	d := &dungeons{
		game:    g,
		values:  c.Template("dungeon", ecs.NewBundle(c.Registry, centre, Dungeon{})), // With a position, the party sees it.
		monster: c.Template("monster", monster),
		centre:  centre, exit: space.Position{X: centre.X, Y: centre.Y - 2*portalRadius},
	}
	sim.Setup(func(s *throng.Setup) error {
		s.World.Create(portal)
		return nil
	})
	sim.Processor("board", d.board)
	sim.Processor("slay", slay)
	sim.Processor("close_dungeons", d.close)
}

// board lets a party form in the portal, and sends it in. Its players may stand on several shards.
func (d *dungeons) board(p *ecs.Processor) {
	q := p.Query()
	portals := ecs.Write[Portal](q)
	near := space.NewNeighbourhood(p, portalRadius)
	profiles := space.Read[Profile](near)

	p.Run(func(ctx *ecs.Context) {
		for chunk := range q.Chunks(ctx) {
			for i := range chunk.Len() {
				portal, room := &portals.Of(chunk)[i], signals.Key{}
				// A party is still in the portal in the tick after it was sent.
				if portal.Leaves != 0 && ctx.Tick > portal.Leaves+1 {
					portal.Leaves = 0
				}
				for n := range near.Circle(d.centre, portalRadius) {
					if profiles.Get(n).Team == botTeam {
						continue
					}
					switch portal.Leaves {
					case 0:
						portal.Leaves = ctx.Tick + d.ticks(boardingTime)
					case ctx.Tick:
						if room.IsZero() {
							room = d.open(ctx)
						}
						throng.SendToRoom(ctx, near.Entity(n), room, d.centre)
					}
				}
			}
		}
	})
}

// open makes a room, with monsters in a row.
//
//hotloop:allow a dungeon opens every two seconds at most
func (d *dungeons) open(ctx *ecs.Context) signals.Key {
	// Rooms and players share their keys, so this is longer than any player's name.
	room := signals.NameKey(fmt.Sprint("the dungeon that opened in tick ", ctx.Tick))
	values := Dungeon{Monsters: monsterCount, Closes: ctx.Tick + d.ticks(dungeonTime), Occupied: ctx.Tick + 1}
	throng.MakeRoom(ctx, room, d.values.With(values), 0)
	for i := range monsterCount {
		at := space.Position{X: d.centre.X + float64(10*(i-monsterCount/2)), Y: d.centre.Y + 30}
		ctx.Defer().Create(d.monster.With(space.Room{Key: room}, at))
	}
	return room
}

// slay kills a monster with one hit. A room is whole on one shard, so its values are at hand.
func slay(p *ecs.Processor) {
	q := p.Query()
	ecs.With[Monster](q)
	rooms := ecs.Read[space.Room](q)
	inbox := signals.NewInbox(p, q)
	signals.Receive(inbox, signals.Of[Hit](p))
	values := ecs.Write[Dungeon](p.Query())

	p.Run(func(ctx *ecs.Context) {
		for mail := range inbox.Entities(ctx) { // A monster that two hit at once dies once.
			ctx.Defer().Destroy(mail.Row.Entity())
			if dungeon := values.Find(ctx, throng.RoomEntity(ctx, rooms.Get(mail.Row).Key)); dungeon != nil {
				dungeon.Monsters--
			}
		}
	})
}

func (v *Dungeon) ends(tick uint64) bool { return !v.Over && (v.Monsters <= 0 || tick >= v.Closes) }

// close sends a party out of a dungeon that is cleared or whose time is up. It destroys those, and the empty ones.
func (d *dungeons) close(p *ecs.Processor) {
	players, q := p.Query(), p.Query()
	ecs.With[throng.Player](players)
	playerRooms := ecs.Read[space.Room](players)
	values, rooms := ecs.Write[Dungeon](q), ecs.Read[space.Room](q)

	p.Run(func(ctx *ecs.Context) {
		for chunk := range players.Chunks(ctx) {
			for i, room := range playerRooms.Of(chunk) {
				dungeon := values.Find(ctx, throng.RoomEntity(ctx, room.Key))
				if dungeon == nil {
					continue
				}
				dungeon.Occupied = ctx.Tick
				if dungeon.ends(ctx.Tick) {
					throng.SendToRoom(ctx, chunk.Entities()[i], signals.Key{}, d.exit)
				}
			}
		}
		for chunk := range q.Chunks(ctx) {
			for i, room := range rooms.Of(chunk) {
				if dungeon := &values.Of(chunk)[i]; dungeon.ends(ctx.Tick) || !dungeon.Over && dungeon.Occupied < ctx.Tick {
					dungeon.Over = true
					throng.DestroyRoom(ctx, room.Key) // Those who have been sent out get away.
				}
			}
		}
	})
}
