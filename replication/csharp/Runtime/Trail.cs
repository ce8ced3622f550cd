using System;

namespace Throng
{
    /// <summary>An entity's last few positions, in a ring.</summary>
    internal sealed class Trail
    {
        private const int Length = 8;

        private readonly (ulong Tick, Vec3 Position)[] marks = new (ulong, Vec3)[Length];
        private int newest, count;

        /// <summary>Notes a position. After an update, the node may leave the next one out of its frames for hold ticks.</summary>
        public void Record(ulong tick, Vec3 position, ulong previousFrame, ulong hold)
        {
            if (count > 0 && previousFrame > Back(0).Tick + hold)
            {
                // The frame before would have shown a move, so the entity was at rest until then.
                Add(previousFrame, Back(0).Position);
            }
            Add(tick, position);
        }

        public Vec3 At(double tick, Schema schema)
        {
            (ulong Tick, Vec3 Position) later = Back(0);
            for (int n = 1; n < count && tick < later.Tick; n++)
            {
                (ulong Tick, Vec3 Position) earlier = Back(n);
                if (tick >= earlier.Tick)
                {
                    double share = (tick - earlier.Tick) / (later.Tick - earlier.Tick);
                    return schema.Fold(earlier.Position + schema.Towards(earlier.Position, later.Position) * share);
                }
                later = earlier;
            }
            return later.Position;
        }

        public Vec3 LastStep(Schema schema) => count < 2 ? default : schema.Towards(Back(1).Position, Back(0).Position);

        private (ulong Tick, Vec3 Position) Back(int n) => marks[(newest + Length - n) % Length];

        private void Add(ulong tick, Vec3 position)
        {
            newest = (newest + 1) % Length;
            marks[newest] = (tick, position);
            count = Math.Min(count + 1, Length);
        }
    }
}
