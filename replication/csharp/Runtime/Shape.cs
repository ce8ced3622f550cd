using System;
using System.Collections.Generic;
using System.Linq;

namespace Throng
{
    internal enum LaneKind
    {
        Bytes,
        Integer,
        Stepped,
    }

    /// <summary>A stretch of a fragment's packed form that is coded as one.</summary>
    internal struct Lane
    {
        public LaneKind Kind;
        public int Offset, Size;
        public double Step;

        public static Lane Parse(JsonTree json, int fragmentSize)
        {
            var lane = new Lane { Offset = Layout.ReadSize(json["offset"]), Size = Layout.ReadSize(json["size"]), Step = json["step"].AsDouble() };
            lane.Kind = json["kind"].AsString() switch
            {
                "bytes" => LaneKind.Bytes,
                "signed" or "unsigned" when lane.Size <= 4 => LaneKind.Integer,
                "stepped" when lane.Size is 4 or 8 => LaneKind.Stepped,
                _ => throw new FormatException($"there is no lane of kind {json["kind"]} with {lane.Size} bytes"),
            };
            return lane.Offset + lane.Size <= fragmentSize ? lane : throw new FormatException("a lane lies outside its fragment");
        }
    }

    /// <summary>A set of fragments, laid out one after another. Entities with the same set share one.</summary>
    internal sealed class Shape
    {
        private readonly Dictionary<string, Part> byName = new Dictionary<string, Part>();

        public Shape(Schema schema, List<Declaration> fragments, bool exact)
        {
            var lanes = new List<Lane>();
            Schema = schema;
            Fragments = new ReadOnlyList<Declaration>(new List<Declaration>(fragments));
            Parts = new Part[fragments.Count];
            for (int i = 0; i < Parts.Length; i++)
            {
                Declaration fragment = fragments[i];
                Parts[i] = new Part { Fragment = fragment, Index = i, Offset = Size, FirstLane = lanes.Count, EndLane = lanes.Count + fragment.Lanes.Length };
                byName[fragment.Name] = Parts[i];
                foreach (Lane lane in fragment.Lanes)
                {
                    LaneKind kind = exact && lane.Kind == LaneKind.Stepped ? LaneKind.Bytes : lane.Kind;
                    lanes.Add(new Lane { Kind = kind, Offset = Size + lane.Offset, Size = lane.Size, Step = lane.Step });
                }
                Size += fragment.Layout.Size;
            }
            Lanes = lanes.ToArray();
            Lone = fragments.Count(fragment => fragment.Lanes.Length > 0) == 1;
            Position = Find("position") is Part position && position.Fragment.Layout.Size == 3 * sizeof(double) ? position : null;
            Orientation = Find("orientation");
        }

        public Schema Schema { get; }

        public ReadOnlyList<Declaration> Fragments { get; }

        public Part[] Parts { get; }

        public Lane[] Lanes { get; }

        public int Size { get; }

        /// <summary>Whether just one fragment has lanes. An update then has no bit to say which it is about.</summary>
        public bool Lone { get; }

        public Part Position { get; }

        public Part Orientation { get; }

        public Part Find(string name) => byName.TryGetValue(name, out Part part) ? part : null;
    }

    /// <summary>The place of one fragment in a shape.</summary>
    internal sealed class Part
    {
        public Declaration Fragment;
        public int Index, Offset, FirstLane, EndLane;
    }
}
