using System;

namespace Throng
{
    /// <summary>What both ends remember about one entity. It decodes the entity's lanes, as docs/wire.md defines them.</summary>
    internal sealed class Track
    {
        private const long MaxSpeed = 1 << 30;
        private const int MaxSpan = 1024;
        private const int MaxInline = 8;

        private readonly LaneState[] states;
        private ulong tick;
        private int span = 1;

        /// <summary>Reads the values of a definition.</summary>
        public Track(Shape shape, BitReader reader, ulong tick)
        {
            this.tick = tick;
            Shape = shape;
            Packed = new byte[shape.Size];
            Changed = new bool[shape.Parts.Length];
            states = new LaneState[shape.Lanes.Length];
            for (int i = 0; i < states.Length; i++)
            {
                if (shape.Lanes[i].Kind == LaneKind.Bytes)
                {
                    ReadRaw(shape.Lanes[i], reader);
                }
                else
                {
                    states[i].Number = reader.Signed();
                    Store(shape.Lanes[i], states[i].Number);
                }
            }
        }

        public Shape Shape { get; }

        public byte[] Packed { get; }

        /// <summary>For each part, whether the last update was about it.</summary>
        public bool[] Changed { get; }

        public Value ValueOf(Part part) => part == null ? default : new Value(part.Fragment.Layout, Packed, part.Offset, Packed.Length);

        public void Update(BitReader reader, ulong now, bool wake)
        {
            int newSpan = (int)Math.Min(Math.Max(now - tick, 1), MaxSpan);
            foreach (Part part in Shape.Parts)
            {
                bool changed = part.EndLane > part.FirstLane && (Shape.Lone || reader.Bit());
                Changed[part.Index] = changed;
                for (int i = part.FirstLane; changed && i < part.EndLane; i++)
                {
                    if (wake || states[i].Live)
                    {
                        UpdateLane(Shape.Lanes[i], ref states[i], reader, newSpan);
                    }
                }
            }
            tick = now;
            span = newSpan;
        }

        /// <summary>Marks the parts that differ from an earlier track, which may be null. Reports whether anything differs.</summary>
        public bool MarkChanges(Track old)
        {
            bool any = old?.Shape.Parts.Length != Shape.Parts.Length;
            foreach (Part part in Shape.Parts)
            {
                Part twin = old?.Shape.Find(part.Fragment.Name);
                bool same = twin?.Fragment == part.Fragment;
                for (int i = 0; same && i < part.Fragment.Layout.Size; i++)
                {
                    same = Packed[part.Offset + i] == old.Packed[twin.Offset + i];
                }
                Changed[part.Index] = !same;
                any |= !same;
            }
            return any;
        }

        private void UpdateLane(in Lane lane, ref LaneState state, BitReader reader, int newSpan)
        {
            if (lane.Kind == LaneKind.Bytes)
            {
                if (reader.Bit())
                {
                    ReadRaw(lane, reader);
                    state.Live = true;
                }
                return;
            }
            long change = reader.Signed();
            if (lane.Kind == LaneKind.Stepped)
            {
                change += (long)state.Speed * newSpan / span;
            }
            state.Number += change;
            state.Live |= change != 0;
            state.Speed = Math.Abs(change) < MaxSpeed ? (int)change : 0;
            Store(lane, state.Number);
        }

        private void ReadRaw(in Lane lane, BitReader reader)
        {
            long count = lane.Size > MaxInline ? reader.Unsigned() : lane.Size;
            if (count > lane.Size)
            {
                throw ThrongException.Malformed("a value is longer than its lane");
            }
            for (int i = 0; i < lane.Size; i++)
            {
                Packed[lane.Offset + i] = (byte)(i < count ? reader.Bits(8) : 0);
            }
        }

        private void Store(in Lane lane, long number)
        {
            if (lane.Kind == LaneKind.Stepped)
            {
                Bytes.WriteFloat(Packed, lane.Offset, lane.Size, number * lane.Step);
            }
            else
            {
                Bytes.Write(Packed, lane.Offset, lane.Size, (ulong)number);
            }
        }

        private struct LaneState
        {
            public long Number;
            public int Speed;
            public bool Live;
        }
    }
}
