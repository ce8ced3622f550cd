using System;
using System.IO;
using System.Linq;

namespace Throng.Tests
{
    /// <summary>The recorded stream that all clients decode, and structs for its schema.</summary>
    internal static class Golden
    {
        private static readonly string[] Lines = File.ReadAllLines(Path.Combine("testdata", "golden.jsonl"));

        public static readonly Schema Schema = Schema.Parse(Lines[0]);

        public static readonly (byte[] Compact, JsonTree Plain)[] Frames =
            Lines.Skip(1).Select(JsonTree.Parse).Select(line => (Convert.FromBase64String(line["compact"].AsString()), line["plain"])).ToArray();

        public static Frame Apply(this Mirror mirror, byte[] message) => mirror.Apply(message, 0, message.Length);
    }

    internal struct Walk : IWritable
    {
        public float X;

        string IWritable.Name => "walk";

        void IWritable.Write(ValueWriter writer) => writer["x"].Set(X);
    }

    internal struct Place : IReadable
    {
        public double X;

        string IReadable.Name => "position";

        void IReadable.Read(Value value) => X = value["x"].AsDouble();
    }

    internal struct Note : IReadable
    {
        public ulong Serial;

        string IReadable.Name => "note";

        void IReadable.Read(Value value) => Serial = value["serial"].AsUInt64();
    }
}
