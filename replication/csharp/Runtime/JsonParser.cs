using System;
using System.Collections.Generic;
using System.Globalization;
using System.Text;

namespace Throng
{
    /// <summary>Reads JSON. .NET Standard 2.0 has no reader that works without reflection.</summary>
    internal sealed class JsonParser
    {
        public const int MaxDepth = 200;

        private readonly string json;
        private int at;

        private JsonParser(string json) => this.json = json;

        public static JsonTree Parse(string json)
        {
            var parser = new JsonParser(json);
            JsonTree value = parser.ReadValue(0);
            parser.SkipSpace();
            return parser.at == json.Length ? value : throw parser.Expected("the end");
        }

        private JsonTree ReadValue(int depth)
        {
            if (depth > MaxDepth)
            {
                throw new FormatException($"the JSON is nested more than {MaxDepth} deep");
            }
            return TakeToken("{") ? ReadObject(depth)
                : Take("[") ? ReadArray(depth)
                : Take("\"") ? ReadString()
                : Take("true") ? true
                : Take("false") ? false
                : Take("null") ? JsonTree.Null
                : ReadNumber();
        }

        private JsonTree ReadObject(int depth)
        {
            var value = new JsonTree();
            for (bool first = true; !TakeToken("}"); first = false)
            {
                Require(first || Take(","), "a comma or a closing brace");
                Require(TakeToken("\""), "a name");
                string name = ReadString();
                Require(TakeToken(":"), "a colon");
                value[name] = ReadValue(depth + 1);
            }
            return value;
        }

        private JsonTree ReadArray(int depth)
        {
            var items = new List<JsonTree>();
            while (!TakeToken("]"))
            {
                Require(items.Count == 0 || Take(","), "a comma or a closing bracket");
                items.Add(ReadValue(depth + 1));
            }
            return new JsonTree(items);
        }

        private string ReadString()
        {
            var text = new StringBuilder();
            while (!Take("\""))
            {
                Require(at < json.Length && json[at] >= ' ', "a closing quote");
                text.Append(Take("\\") ? ReadEscape() : json[at++]);
            }
            return text.ToString();
        }

        private char ReadEscape()
        {
            if (Take("u"))
            {
                if (json.Length - at < 4 || !ushort.TryParse(json.Substring(at, 4), NumberStyles.AllowHexSpecifier, CultureInfo.InvariantCulture, out ushort code))
                {
                    throw Expected("four hex digits");
                }
                at += 4;
                return (char)code;
            }
            int place = at < json.Length ? "\"\\/bfnrt".IndexOf(json[at]) : -1;
            Require(place >= 0, "an escape");
            at++;
            return "\"\\/\b\f\n\r\t"[place];
        }

        private JsonTree ReadNumber()
        {
            int start = at;
            Take("-");
            Require(Take("0") || TakeDigits(), "a value");
            Require(!Take(".") || TakeDigits(), "a digit");
            if (Take("e") || Take("E"))
            {
                _ = Take("+") || Take("-");
                Require(TakeDigits(), "a digit");
            }
            return new JsonTree(JsonKind.Number, json.Substring(start, at - start));
        }

        private bool TakeDigits()
        {
            int start = at;
            while (at < json.Length && json[at] is >= '0' and <= '9')
            {
                at++;
            }
            return at > start;
        }

        private void SkipSpace()
        {
            while (at < json.Length && json[at] is ' ' or '\t' or '\r' or '\n')
            {
                at++;
            }
        }

        private bool TakeToken(string word)
        {
            SkipSpace();
            return Take(word);
        }

        private bool Take(string word)
        {
            bool found = string.CompareOrdinal(json, at, word, 0, word.Length) == 0;
            at += found ? word.Length : 0;
            return found;
        }

        private void Require(bool holds, string what)
        {
            if (!holds)
            {
                throw Expected(what);
            }
        }

        private FormatException Expected(string what) => new FormatException($"bad JSON at character {at + 1}: expected {what}");
    }
}
