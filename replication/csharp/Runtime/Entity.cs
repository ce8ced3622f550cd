using System;

namespace Throng
{
    /// <summary>An entity in a mirror. Once it has left, it keeps its last values.</summary>
    public sealed class Entity
    {
        private Trail trail;
        // The shape before the last update, if that was a definition.
        private Shape earlier;

        internal Entity(ulong id) => Id = id;

        /// <summary>The entity's handle. It is the same on every shard and for every subscriber.</summary>
        public ulong Id { get; }

        /// <summary>The name of its template, or "".</summary>
        public string Template => Representation.Name;

        /// <summary>Whether it left because it no longer exists.</summary>
        public bool Destroyed { get; internal set; }

        /// <summary>Free for the program's use, as for the object that draws the entity.</summary>
        public object Data { get; set; }

        /// <summary>The fragments and tags that the subscriber sees of it.</summary>
        public ReadOnlyList<Declaration> Fragments => Track.Shape.Fragments;

        /// <summary>Whether the subscriber sees a position.</summary>
        public bool HasPosition => Track.Shape.Position != null;

        /// <summary>Where it is at the mirror's tick, or zero if it has no position.</summary>
        public Vec3 Position => HasPosition ? new Vec3(Coordinate(0), Coordinate(1), Coordinate(2)) : default;

        /// <summary>In radians from the X axis: that of the fragment "orientation", or else the way that it last moved. Null if neither is known.</summary>
        public double? Heading
        {
            get
            {
                Value orientation = Track.ValueOf(Track.Shape.Orientation);
                if (orientation["x"].Exists && orientation["y"].Exists)
                {
                    return Math.Atan2(orientation["y"].AsDouble(), orientation["x"].AsDouble());
                }
                Vec3 step = trail?.LastStep(Track.Shape.Schema) ?? default;
                return step.X == 0 && step.Y == 0 ? null : Math.Atan2(step.Y, step.X);
            }
        }

        internal Track Track { get; private set; }

        internal Template Representation { get; private set; }

        internal bool Gone { get; set; }

        /// <summary>A fragment's value. It does not exist if the subscriber sees no such fragment.</summary>
        public Value this[string fragment] => Track.ValueOf(Track.Shape.Find(fragment));

        /// <summary>Reports whether the subscriber sees a fragment or a tag.</summary>
        public bool Has(string fragment) => Track.Shape.Find(fragment) != null;

        /// <summary>Reports whether the entity's last update changed or added a fragment.</summary>
        public bool Changed(string fragment) => Track.Shape.Find(fragment) is Part part && Track.Changed[part.Index];

        /// <summary>Reports whether the entity's last update took a fragment away.</summary>
        public bool Removed(string fragment) => earlier?.Find(fragment) != null && !Has(fragment);

        /// <summary>Returns a fragment as a struct, or the default struct if the entity has none.</summary>
        public T Get<T>()
            where T : struct, IReadable
        {
            TryGet(out T fragment);
            return fragment;
        }

        /// <summary>Reads a fragment as a struct, and reports whether the entity has it.</summary>
        public bool TryGet<T>(out T fragment)
            where T : struct, IReadable
        {
            fragment = default;
            return Read(ref fragment);
        }

        /// <summary>Reads a fragment into a struct whose arrays and strings may be used again, and reports whether the entity has it.</summary>
        public bool Read<T>(ref T fragment)
            where T : struct, IReadable => this[fragment.Name].ReadInto(ref fragment);

        /// <summary>
        /// Returns where the entity was at a time between its last few updates. It goes the
        /// short way round a world that wraps, and never guesses past the last update.
        /// </summary>
        public Vec3 PositionAt(double tick) => trail?.At(tick, Track.Shape.Schema) ?? default;

        /// <summary>Replaces all that is kept of the entity, and reports whether anything differs.</summary>
        internal bool Define(Template template, Track track)
        {
            bool differs = track.MarkChanges(Track) || template != Representation;
            earlier = Track?.Shape;
            Track = track;
            Representation = template;
            return differs;
        }

        internal void Update(BitReader reader, ulong tick, bool wake)
        {
            earlier = null;
            Track.Update(reader, tick, wake);
        }

        internal void Record(ulong tick, ulong previousFrame, ulong hold)
        {
            trail = HasPosition ? trail ?? new Trail() : null;
            trail?.Record(tick, Position, previousFrame, hold);
        }

        private double Coordinate(int axis) =>
            Bytes.ReadFloat(Track.Packed, Track.Shape.Position.Offset + axis * sizeof(double), sizeof(double), Track.Packed.Length);
    }
}
