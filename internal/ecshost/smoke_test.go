package ecshost_test

import (
	"bytes"
	"testing"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/ecshost"
)

func TestSmoke(t *testing.T) {
	type pos struct{ X, Y float64 }
	type team struct{ N int32 }
	type mark struct{ N int32 }
	r := ecs.NewRegistry()
	ecs.MustRegister[pos](r, "pos", ecs.KindFragment)
	ecs.MustRegister[team](r, "team", ecs.KindShared)
	ecs.MustRegister[mark](r, "mark", ecs.KindSparse)
	a, b := ecshost.New(ecs.Config{Registry: r, Checked: true}, 1), ecshost.New(ecs.Config{Registry: r}, 2)
	bundle := ecs.NewBundle(r, pos{1, 2}, team{3}, mark{4})
	a.World().CreateBatch(bundle, 5000, nil)
	var last ecs.Entity
	err := a.World().Pipeline().Add("move", func(p *ecs.Processor) {
		q := p.Query()
		col := ecs.Write[pos](q)
		ecs.Read[mark](q)
		p.Run(func(ctx *ecs.Context) {
			q.Parallel(ctx, func(ctx *ecs.Context, c ecs.Chunk) {
				col.Of(c)[0].X++
				ctx.Defer().Destroy(c.Entities()[0])
				ecs.Set(ctx.Defer(), ctx.Defer().Create(bundle), pos{7, 7})
			})
			last = ctx.Defer().Create(bundle)
		})
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := a.World().Pipeline().Run(1, 0.1); err != nil || a.World().Len() != 5001 {
		t.Fatal(err, a.World().Len())
	}
	if _, _, err := b.Import(a.Export(nil, last, 2)); err != nil || ecs.Get[mark](b.World().View(last)).N != 4 {
		t.Fatal(err)
	}
	for _, w := range []ecshost.World{a, b} {
		saved := w.Save(nil)
		if err := w.Load(saved, nil); err != nil || !bytes.Equal(saved, w.Save(nil)) || w.Check() != nil {
			t.Fatal(err, w.Check())
		}
	}
}
