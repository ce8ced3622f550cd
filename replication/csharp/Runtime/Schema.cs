using System;
using System.Collections.Generic;
using System.Linq;

namespace Throng
{
    /// <summary>A fragment, event, global or input of a schema.</summary>
    public sealed class Declaration
    {
        internal Declaration(JsonTree json, int index)
        {
            Name = json["name"].AsString();
            Layout = new Layout(json["type"]);
            Index = index;
            Lanes = json["lanes"].Items.Select(lane => Lane.Parse(lane, Layout.Size)).ToArray();
        }

        /// <summary>Its name in the simulation.</summary>
        public string Name { get; }

        /// <summary>The type of its values.</summary>
        public Layout Layout { get; }

        internal int Index { get; }

        internal Lane[] Lanes { get; }
    }

    /// <summary>What a client knows about a world. It never changes: a new schema is a new object.</summary>
    public sealed class Schema
    {
        private const int Format = 1;

        private Schema(string text)
        {
            JsonTree json = JsonTree.Parse(text);
            if (json["format"].AsInt64() != Format)
            {
                throw new FormatException($"the node sends frames of format {json["format"]}, and this client reads format {Format}");
            }
            IReadOnlyList<JsonTree> size = json["size"].Items;
            Text = text;
            Simulation = json["simulation"].AsString();
            TickRate = json["tick_rate"].AsDouble();
            Size = size.Count == 2 ? new Vec3(size[0].AsDouble(), size[1].AsDouble()) : default;
            Wrap = json["wrap"].AsBool();
            Fragments = Declare(json["fragments"]);
            Events = Declare(json["events"]);
            Globals = Declare(json["globals"]);
            Inputs = Declare(json["inputs"]);
            Templates = json["templates"].Items.Select(template => new Template(template)).ToArray();
        }

        /// <summary>The JSON that it was read from.</summary>
        public string Text { get; }

        /// <summary>The simulation's name.</summary>
        public string Simulation { get; }

        /// <summary>The ticks in a second.</summary>
        public double TickRate { get; }

        /// <summary>The world's width and height, as X and Y.</summary>
        public Vec3 Size { get; }

        /// <summary>Whether the world's edges join.</summary>
        public bool Wrap { get; }

        /// <summary>The replicated fragments and tags.</summary>
        public ReadOnlyList<Declaration> Fragments { get; }

        /// <summary>The events.</summary>
        public ReadOnlyList<Declaration> Events { get; }

        /// <summary>The replicated globals.</summary>
        public ReadOnlyList<Declaration> Globals { get; }

        /// <summary>The inputs of players.</summary>
        public ReadOnlyList<Declaration> Inputs { get; }

        internal Template[] Templates { get; }

        /// <summary>Reads the schema of a welcome, or of Describe.</summary>
        /// <exception cref="ThrongException">It is not a schema that this client can read.</exception>
        public static Schema Parse(string json)
        {
            try
            {
                return new Schema(json);
            }
            catch (FormatException e)
            {
                throw new ThrongException("unimplemented", "cannot read the schema: " + e.Message, cause: e);
            }
        }

        /// <summary>Returns the shortest way from one place to another.</summary>
        public Vec3 Towards(Vec3 from, Vec3 to)
        {
            Vec3 way = to - from;
            return Wrap ? way - new Vec3(Size.X * Math.Round(way.X / Size.X), Size.Y * Math.Round(way.Y / Size.Y)) : way;
        }

        /// <summary>Brings a place back into a world that wraps.</summary>
        public Vec3 Fold(Vec3 place) =>
            Wrap ? place - new Vec3(Size.X * Math.Floor(place.X / Size.X), Size.Y * Math.Floor(place.Y / Size.Y)) : place;

        internal static Declaration Find(ReadOnlyList<Declaration> declarations, string name)
        {
            foreach (Declaration declaration in declarations)
            {
                if (declaration.Name == name)
                {
                    return declaration;
                }
            }
            return null;
        }

        private static ReadOnlyList<Declaration> Declare(JsonTree json) =>
            new ReadOnlyList<Declaration>(json.Items.Select((item, index) => new Declaration(item, index)).ToList());
    }
}
