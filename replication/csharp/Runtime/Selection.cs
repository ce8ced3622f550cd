using System;
using System.Collections.Generic;
using System.Linq;

namespace Throng
{
    /// <summary>The part of the world that a selection covers.</summary>
    public sealed class Area
    {
        private Area(string name, JsonTree json) => (Name, Json) = (name, json);

        internal string Name { get; }

        internal JsonTree Json { get; }

        /// <summary>A rectangle with its edges. It does not wrap around the world.</summary>
        public static Area Box(double minX, double minY, double maxX, double maxY) =>
            new Area("box", new JsonTree { ["minX"] = minX, ["minY"] = minY, ["maxX"] = maxX, ["maxY"] = maxY });

        /// <summary>A disc with its edge. It wraps if the world does.</summary>
        public static Area Circle(double x, double y, double radius) => new Area("circle", new JsonTree { ["x"] = x, ["y"] = y, ["radius"] = radius });

        /// <summary>A circle around an entity, or the one under a key. A player may leave both out.</summary>
        public static Area Follow(double radius, ulong entity = 0, string key = null) =>
            new Area("follow", new JsonTree { ["radius"] = radius, ["entity"] = entity, ["key"] = key });
    }

    /// <summary>
    /// What to see. An entity is selected if it is in Entities or Keys, or else if it lies in the area and has
    /// one of the templates. An empty selection is everything or, for a player, all that the view policy allows.
    /// </summary>
    public sealed class Selection
    {
        // How long a budget is taken to hold an update back. The true time is not known.
        private const double BudgetSeconds = 1;

        /// <summary>The names of fragments and tags. Empty means all.</summary>
        public List<string> Fragments { get; } = new List<string>();

        /// <summary>The names of templates. Empty means all.</summary>
        public List<string> Templates { get; } = new List<string>();

        /// <summary>Where to look, or null.</summary>
        public Area Area { get; set; }

        /// <summary>The room that the area lies in. Without an area, it selects all of that room.</summary>
        public string Room { get; set; }

        /// <summary>The IDs of entities to see wherever they are.</summary>
        public List<ulong> Entities { get; } = new List<ulong>();

        /// <summary>The keys of entities to see wherever they are.</summary>
        public List<string> Keys { get; } = new List<string>();

        /// <summary>The ticks between frames. Zero means one.</summary>
        public uint Every { get; set; }

        /// <summary>Entities beyond a distance from the centre are updated only every so many ticks.</summary>
        public List<(double Beyond, uint Every)> Bands { get; } = new List<(double, uint)>();

        /// <summary>The bytes of entity data that a tick may cost. Zero is no limit.</summary>
        public uint Budget { get; set; }

        /// <summary>The most entities to hold. Those nearest to the centre enter first. Zero is no limit.</summary>
        public uint MaxEntities { get; set; }

        /// <summary>Returns for how many ticks the node may hold an update back.</summary>
        internal ulong Hold(double tickRate)
        {
            ulong hold = Budget > 0 ? (ulong)(BudgetSeconds * tickRate) : 0;
            foreach ((double _, uint every) in Bands)
            {
                hold = Math.Max(hold, Math.Max(every, 1) - 1);
            }
            return hold;
        }

        internal Selection Copy()
        {
            var copy = new Selection { Area = Area, Room = Room, Every = Every, Budget = Budget, MaxEntities = MaxEntities };
            copy.Fragments.AddRange(Fragments);
            copy.Templates.AddRange(Templates);
            copy.Entities.AddRange(Entities);
            copy.Keys.AddRange(Keys);
            copy.Bands.AddRange(Bands);
            return copy;
        }

        internal JsonTree ToJson()
        {
            var json = new JsonTree
            {
                ["fragments"] = new JsonTree(Fragments.Select(name => (JsonTree)name)),
                ["templates"] = new JsonTree(Templates.Select(name => (JsonTree)name)),
                ["entities"] = new JsonTree(Entities.Select(id => (JsonTree)id)),
                ["keys"] = new JsonTree(Keys.Select(key => (JsonTree)key)),
                ["bands"] = new JsonTree(Bands.Select(band => new JsonTree { ["beyond"] = band.Beyond, ["every"] = band.Every })),
                ["every"] = Every,
                ["budget"] = Budget,
                ["maxEntities"] = MaxEntities,
            };
            if (Area != null)
            {
                json[Area.Name] = Area.Json;
            }
            if (!string.IsNullOrEmpty(Room))
            {
                json["room"] = Room;
            }
            return json;
        }
    }
}
