using System;
using System.Collections.Generic;
using System.Globalization;
using System.Text;

namespace Throng
{
    /// <summary>The kinds of JSON value.</summary>
    public enum JsonKind
    {
        /// <summary>Null, or a member that is not there.</summary>
        Null,
        /// <summary>True or false.</summary>
        Bool,
        /// <summary>A number.</summary>
        Number,
        /// <summary>A string.</summary>
        String,
        /// <summary>An array.</summary>
        Array,
        /// <summary>An object.</summary>
        Object,
    }

    /// <summary>A JSON value. What is not there reads as null, zero or empty, as in protobuf's JSON.</summary>
    public sealed class JsonTree
    {
        /// <summary>The null value.</summary>
        public static readonly JsonTree Null = new JsonTree(JsonKind.Null, "null");

        // A number keeps its digits, so that no 64-bit integer goes through a double.
        private readonly string text;
        private readonly List<JsonTree> items;
        private readonly SortedDictionary<string, JsonTree> members;

        /// <summary>Makes an empty object, as in <c>new JsonTree { ["x"] = 1 }</c>.</summary>
        public JsonTree()
        {
            Kind = JsonKind.Object;
            members = new SortedDictionary<string, JsonTree>(StringComparer.Ordinal);
        }

        /// <summary>Makes an array.</summary>
        public JsonTree(IEnumerable<JsonTree> items)
        {
            Kind = JsonKind.Array;
            this.items = new List<JsonTree>();
            foreach (JsonTree item in items)
            {
                this.items.Add(item ?? Null);
            }
        }

        internal JsonTree(JsonKind kind, string text) => (Kind, this.text) = (kind, text);

        /// <summary>Which kind of value it is.</summary>
        public JsonKind Kind { get; }

        /// <summary>The items of an array.</summary>
        public IReadOnlyList<JsonTree> Items => items ?? (IReadOnlyList<JsonTree>)Array.Empty<JsonTree>();

        /// <summary>The names of an object's members, sorted.</summary>
        public IEnumerable<string> Names => members?.Keys ?? (IEnumerable<string>)Array.Empty<string>();

        /// <summary>A member of an object, or <see cref="Null"/>.</summary>
        public JsonTree this[string name]
        {
            get => members != null && members.TryGetValue(name, out JsonTree member) ? member : Null;
            set => (members ?? throw new InvalidOperationException("only an object has members"))[name] = value ?? Null;
        }

        /// <summary>Makes a string.</summary>
        public static implicit operator JsonTree(string value) => value == null ? Null : new JsonTree(JsonKind.String, value);

        /// <summary>Makes true or false.</summary>
        public static implicit operator JsonTree(bool value) => new JsonTree(JsonKind.Bool, value ? "true" : "false");

        /// <summary>Makes a number.</summary>
        public static implicit operator JsonTree(int value) => (double)value;

        /// <summary>Makes a number.</summary>
        public static implicit operator JsonTree(uint value) => (double)value;

        /// <summary>Makes a decimal string, which is how a node takes 64 bits.</summary>
        public static implicit operator JsonTree(long value) => value.ToString(CultureInfo.InvariantCulture);

        /// <summary>Makes a decimal string, which is how a node takes 64 bits.</summary>
        public static implicit operator JsonTree(ulong value) => value.ToString(CultureInfo.InvariantCulture);

        /// <summary>Makes a number, or one of the strings "NaN", "Infinity" and "-Infinity".</summary>
        public static implicit operator JsonTree(double value)
        {
            string digits = value.ToString("R", CultureInfo.InvariantCulture);
            if (double.IsNaN(value) || double.IsInfinity(value))
            {
                return digits;
            }
            // On Mono, "R" is sometimes a digit short.
            bool exact = double.TryParse(digits, NumberStyles.Float, CultureInfo.InvariantCulture, out double back) && back == value;
            return new JsonTree(JsonKind.Number, exact ? digits : value.ToString("G17", CultureInfo.InvariantCulture));
        }

        /// <summary>Reads JSON that is nested at most 200 deep.</summary>
        /// <exception cref="FormatException">It is not JSON.</exception>
        public static JsonTree Parse(string json) => JsonParser.Parse(json ?? throw new ArgumentNullException(nameof(json)));

        /// <summary>Returns a string's text, or the fallback for any other kind.</summary>
        public string AsString(string fallback = "") => Kind == JsonKind.String ? text : fallback;

        /// <summary>Reports whether the value is true.</summary>
        public bool AsBool() => Kind == JsonKind.Bool && text == "true";

        /// <summary>Returns a number, or a string that holds one. Anything else is 0.</summary>
        public double AsDouble() => TryDouble(out double value) ? value : 0;

        /// <summary>Returns an integer, or a string that holds one. Anything else is 0.</summary>
        public long AsInt64() => TryInt64(out long value) ? value : 0;

        /// <summary>Returns an integer that is not negative, or a string that holds one. Anything else is 0.</summary>
        public ulong AsUInt64() => TryUInt64(out ulong value) ? value : 0;

        /// <summary>Returns the value as JSON.</summary>
        /// <exception cref="ArgumentException">It holds itself, or is nested over 200 deep.</exception>
        public override string ToString()
        {
            var json = new StringBuilder();
            Write(json, 0);
            return json.ToString();
        }

        internal bool TryDouble(out double value) => double.TryParse(text, NumberStyles.Float, CultureInfo.InvariantCulture, out value);

        internal bool TryInt64(out long value) => long.TryParse(text, NumberStyles.AllowLeadingSign, CultureInfo.InvariantCulture, out value);

        internal bool TryUInt64(out ulong value) => ulong.TryParse(text, NumberStyles.None, CultureInfo.InvariantCulture, out value);

        private static void Quote(StringBuilder json, string value)
        {
            json.Append('"');
            foreach (char c in value)
            {
                if (c is '"' or '\\')
                {
                    json.Append('\\').Append(c);
                }
                else if (c < ' ' || char.IsSurrogate(c))
                {
                    // Escaped, half of a character reaches the node and is refused by name. UTF-8 would hide it.
                    json.Append("\\u").Append(((int)c).ToString("x4", CultureInfo.InvariantCulture));
                }
                else
                {
                    json.Append(c);
                }
            }
            json.Append('"');
        }

        private void Write(StringBuilder json, int depth)
        {
            if (depth > JsonParser.MaxDepth)
            {
                throw new ArgumentException($"the JSON is nested more than {JsonParser.MaxDepth} deep");
            }
            string separator = "";
            switch (Kind)
            {
                case JsonKind.String:
                    Quote(json, text);
                    break;
                case JsonKind.Array:
                    json.Append('[');
                    foreach (JsonTree item in items)
                    {
                        item.Write(json.Append(separator), depth + 1);
                        separator = ",";
                    }
                    json.Append(']');
                    break;
                case JsonKind.Object:
                    json.Append('{');
                    foreach (KeyValuePair<string, JsonTree> member in members)
                    {
                        Quote(json.Append(separator), member.Key);
                        member.Value.Write(json.Append(':'), depth + 1);
                        separator = ",";
                    }
                    json.Append('}');
                    break;
                default:
                    json.Append(text);
                    break;
            }
        }
    }
}
