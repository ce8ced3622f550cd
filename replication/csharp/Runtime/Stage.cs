using System;
using System.Collections.Generic;

namespace Throng
{
    /// <summary>How and where to draw an entity.</summary>
    public sealed class Figure
    {
        internal Figure(Entity entity) => Entity = entity;

        /// <summary>The entity that it stands for.</summary>
        public Entity Entity { get; }

        /// <summary>How to draw it.</summary>
        public DrawMode Mode { get; internal set; }

        /// <summary>Where to draw it.</summary>
        public Vec3 Position { get; internal set; }

        /// <summary>In radians from the X axis.</summary>
        public double Heading { get; internal set; }

        /// <summary>Its place in the template's representation: the count of levels if it is beyond all, and -1 at first.</summary>
        internal int Level { get; set; } = -1;

        internal double PlacedAt { get; set; }
    }

    /// <summary>A change of an entity's mode. One that enters comes from None, and one that leaves goes to it.</summary>
    public readonly struct Transition
    {
        internal Transition(Entity entity, DrawMode from, DrawMode to) => (Entity, From, To) = (entity, from, to);

        /// <summary>The entity whose mode has changed.</summary>
        public Entity Entity { get; }

        /// <summary>The mode before.</summary>
        public DrawMode From { get; }

        /// <summary>The mode now.</summary>
        public DrawMode To { get; }

        /// <summary>Whether it has more detail now.</summary>
        public bool Promotion => To > From;
    }

    /// <summary>The instanced entities of one template.</summary>
    public sealed class Batch
    {
        private const int Stride = 4;

        private readonly List<Entity> entities = new List<Entity>();
        private float[] transforms = Array.Empty<float>();

        internal Batch(string template) => Template = template;

        /// <summary>The template's name, or "".</summary>
        public string Template { get; }

        /// <summary>The entities, in the order of their transforms.</summary>
        public ReadOnlyList<Entity> Entities => new ReadOnlyList<Entity>(entities);

        /// <summary>X, Y, Z and heading for each entity. The segment starts at the start of its array.</summary>
        public ArraySegment<float> Transforms => new ArraySegment<float>(transforms, 0, Stride * entities.Count);

        internal void Clear() => entities.Clear();

        internal void Add(Figure figure)
        {
            int at = Stride * entities.Count;
            Bytes.Grow(ref transforms, at + Stride);
            transforms[at] = (float)figure.Position.X;
            transforms[at + 1] = (float)figure.Position.Y;
            transforms[at + 2] = (float)figure.Position.Z;
            transforms[at + 3] = (float)figure.Heading;
            entities.Add(figure.Entity);
        }
    }

    /// <summary>
    /// Decides how to draw each entity of a mirror, by its template's representation and its
    /// distance from a viewer. An entity whose template has no representation is instanced.
    /// </summary>
    public sealed class Stage
    {
        // How far past its level's distance, as a factor, an entity goes before it is demoted.
        private const double Hysteresis = 1.1;

        private readonly Mirror mirror;
        private readonly List<Figure> figures = new List<Figure>();
        private readonly Dictionary<Entity, Figure> byEntity = new Dictionary<Entity, Figure>();
        private readonly List<Batch> batches = new List<Batch>();
        private readonly Dictionary<string, Batch> byTemplate = new Dictionary<string, Batch>();
        private readonly List<Transition> transitions = new List<Transition>();

        /// <summary>Makes a stage for a mirror's entities.</summary>
        public Stage(Mirror mirror) => this.mirror = mirror ?? throw new ArgumentNullException(nameof(mirror));

        /// <summary>The figure of each entity with a position, as of the last update.</summary>
        public ReadOnlyList<Figure> Figures => new ReadOnlyList<Figure>(figures);

        /// <summary>The instanced entities by template, as of the last update. A batch may be empty.</summary>
        public ReadOnlyList<Batch> Batches => new ReadOnlyList<Batch>(batches);

        /// <summary>Returns an entity's figure, or null.</summary>
        public Figure Find(Entity entity) => byEntity.TryGetValue(entity, out Figure figure) ? figure : null;

        /// <summary>Places the entities as they were at a tick, each no more often than its level's rate.</summary>
        /// <returns>The changes of mode, good until the next update. Those of entities that have left come first.</returns>
        public ReadOnlyList<Transition> Update(Vec3 viewer, double tick)
        {
            transitions.Clear();
            foreach (Figure figure in figures)
            {
                if (mirror.Find(figure.Entity.Id) != figure.Entity || !figure.Entity.HasPosition)
                {
                    SetMode(figure, DrawMode.None);
                    byEntity.Remove(figure.Entity);
                }
            }
            figures.Clear();
            foreach (Batch batch in batches)
            {
                batch.Clear();
            }
            foreach (Entity entity in mirror.Entities)
            {
                if (entity.HasPosition)
                {
                    Place(Find(entity) ?? (byEntity[entity] = new Figure(entity)), viewer, tick);
                }
            }
            return new ReadOnlyList<Transition>(transitions);
        }

        private void Place(Figure figure, Vec3 viewer, double tick)
        {
            Entity entity = figure.Entity;
            Vec3 position = entity.PositionAt(tick);
            Vec3 way = mirror.Schema.Towards(viewer, position);
            double distance = new Vec3(way.X, way.Y).Length;
            (double Distance, DrawMode Mode, double Rate)[] levels = entity.Representation.Levels;
            int level = 0;
            while (level < levels.Length && levels[level].Distance > 0 && distance > levels[level].Distance * (level == figure.Level ? Hysteresis : 1))
            {
                level++;
            }
            (double _, DrawMode mode, double rate) = level < levels.Length ? levels[level] : default;
            if (level != figure.Level || rate == 0 || tick < figure.PlacedAt || (tick - figure.PlacedAt) * rate >= mirror.Schema.TickRate)
            {
                figure.Position = position;
                figure.Heading = entity.Heading ?? figure.Heading;
                figure.PlacedAt = tick;
            }
            figure.Level = level;
            SetMode(figure, mode);
            figures.Add(figure);
            if (mode == DrawMode.Instanced)
            {
                BatchOf(entity.Template).Add(figure);
            }
        }

        private Batch BatchOf(string template)
        {
            if (!byTemplate.TryGetValue(template, out Batch batch))
            {
                byTemplate[template] = batch = new Batch(template);
                batches.Add(batch);
            }
            return batch;
        }

        private void SetMode(Figure figure, DrawMode mode)
        {
            if (mode != figure.Mode)
            {
                transitions.Add(new Transition(figure.Entity, figure.Mode, mode));
            }
            figure.Mode = mode;
        }
    }
}
