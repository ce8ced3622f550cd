using System;
using System.Linq;

namespace Throng.Tests
{
    internal static class MotionTests
    {
        public static void InterpolationGoesTheShortWayAndWaitsOutARest()
        {
            var mirror = new Mirror(Golden.Schema);
            Entity entity = mirror.Apply(new FrameBuilder(0).Full().Enter(1, 98, 10).Build()).Entered[0];
            Check.Equal(entity.Heading, null);
            mirror.Apply(new FrameBuilder(1).Rewrite(2, 20).Build());
            mirror.Apply(new FrameBuilder(60).Build());
            mirror.Apply(new FrameBuilder(61).Rewrite(4, 20).Build());
            foreach ((double tick, double x, double y) in new[] { (-1, 98, 10), (0.25, 99, 12.5), (0.75, 1, 17.5), (59, 2, 20), (60.5, 3, 20), (70, 4, 20) })
            {
                Check.Near(entity.PositionAt(tick), x, y);
            }
            Check.Equal(entity.Heading, 0);
        }

        public static void AnUpdateThatABandHasHeldBackIsSpread()
        {
            foreach ((uint every, double want) in new[] { (1u, 10), (20u, 10), (30u, 15) })
            {
                var mirror = new Mirror(Golden.Schema);
                mirror.SetSelection(new Selection { Bands = { (5, every) } });
                mirror.Apply(new FrameBuilder(0).Full().Enter(1, 10).Build());
                mirror.Apply(new FrameBuilder(20).Build());
                mirror.Apply(new FrameBuilder(21).Rewrite(31).Build());
                Check.Near(mirror.Find(1).PositionAt(5), want);
            }
        }

        public static void TheClockRunsEvenlyThroughJitter()
        {
            var clock = new Clock { TickRate = 25, Delay = TimeSpan.FromMilliseconds(120) };
            double last = 0;
            for (uint tick = 0; tick < 200; tick++)
            {
                clock.Observe(tick, 0.04 * tick + 0.008 * (tick * 7 % 5));
                double now = clock.Tick(0.04 * (tick + 1));
                Check.That(tick <= 10 || Math.Abs(now - last - 1) <= 0.05, $"at tick {tick} it moves by 1, not {now - last}");
                last = now;
            }
            Check.Equal(clock.Tick(1e6), 199);
            clock.Observe(50, 1e6);
            Check.Equal(Math.Round(clock.Tick(1e6)), 47);
        }

        public static void TheStagePromotesDemotesAndPacks()
        {
            var mirror = new Mirror(Golden.Schema);
            var stage = new Stage(mirror);
            (double X, string Transitions, float[] Packed)[] steps =
            {
                (5, "High True", null),
                (10.5, "", null), // This is within the hysteresis.
                (12, "Low False", null),
                (30, "Instanced False", new float[] { 30, 0, 0, 0 }),
                (31, "", new float[] { 30, 0, 0, 0 }), // Ten updates a second is every third tick.
                (33, "", new float[] { 30, 0, 0, 0 }),
                (32, "", new float[] { 32, 0, 0, (float)Math.PI }),
                (50, "None False", null),
                (95, "High True", null),
                (-1, "None False", null),
            };
            for (uint tick = 0; tick < steps.Length; tick++)
            {
                (double x, string transitions, float[] packed) = steps[tick];
                var frame = new FrameBuilder(tick);
                mirror.Apply((tick == 0 ? frame.Full().Enter(1, x) : x < 0 ? frame.Leave() : frame.Rewrite(x)).Build());
                Check.Items(stage.Update(default, tick).Select(change => $"{change.To} {change.Promotion}"), transitions);
                Check.Items(stage.Batches.SelectMany(batch => batch.Transforms), packed ?? new float[0]);
            }
            Check.Equal(stage.Figures.Count, 0);
        }
    }
}
