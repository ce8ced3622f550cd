using System.Linq;

namespace Throng
{
    /// <summary>How an entity is drawn. A later mode has more detail.</summary>
    public enum DrawMode
    {
        /// <summary>Not at all.</summary>
        None,
        /// <summary>As one of a <see cref="Batch"/>.</summary>
        Instanced,
        /// <summary>As an object of its own, with little detail.</summary>
        Low,
        /// <summary>As an object of its own, with all detail.</summary>
        High,
    }

    /// <summary>A template's name and its representation, nearest level first.</summary>
    internal sealed class Template
    {
        public static readonly Template None = new Template(JsonTree.Null);

        public Template(JsonTree json)
        {
            Name = json["name"].AsString();
            Levels = json["representation"].Items
                .Select(level => (level["distance"].AsDouble(), ModeOf(level["mode"].AsString()), level["rate"].AsDouble()))
                .DefaultIfEmpty((0, DrawMode.Instanced, 0))
                .ToArray();
        }

        public string Name { get; }

        public (double Distance, DrawMode Mode, double Rate)[] Levels { get; }

        private static DrawMode ModeOf(string name) => name switch
        {
            "high" => DrawMode.High,
            "low" => DrawMode.Low,
            "instanced" => DrawMode.Instanced,
            _ => DrawMode.None,
        };
    }
}
