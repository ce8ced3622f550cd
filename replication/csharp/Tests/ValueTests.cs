using System;
using System.Linq;

namespace Throng.Tests
{
    internal static class ValueTests
    {
        private static readonly Declaration Sample = new Declaration(JsonTree.Parse(@"{'name': 'sample', 'type': {'kind': 'struct', 'packed_size': 45, 'fields': [
            {'name': 'small', 'packed_offset': 0, 'default': '-3', 'was': 'tiny', 'type': {'kind': 'int8', 'packed_size': 1}},
            {'name': 'id', 'packed_offset': 1, 'type': {'kind': 'entity', 'packed_size': 8}},
            {'name': 'big', 'packed_offset': 9, 'type': {'kind': 'int64', 'packed_size': 8}},
            {'name': 'ratio', 'packed_offset': 17, 'type': {'kind': 'float32', 'packed_size': 4}},
            {'name': 'on', 'packed_offset': 21, 'type': {'kind': 'bool', 'packed_size': 1}},
            {'name': 'word', 'packed_offset': 22, 'default': 'hi', 'type': {'kind': 'text', 'len': 6, 'packed_size': 8}},
            {'name': 'list', 'packed_offset': 30, 'type': {'kind': 'list', 'len': 2, 'packed_size': 6, 'elem': {'kind': 'uint16', 'packed_size': 2}}},
            {'name': 'later', 'packed_offset': 36, 'type': {'kind': 'quaternion', 'packed_size': 9}}]}}".Replace('\'', '"')), 0);

        public static void WhatIsWrittenIsRead()
        {
            const string json = "{\"big\":\"-9223372036854775808\",\"id\":\"18446744073709551615\",\"later\":null,\"list\":[1,65535],\"on\":true,\"ratio\":-1.5,\"small\":-128,\"word\":\"é\\ud83d\\ude00\"}";
            Check.Equal(Pack(json).ToString(), json);
            Check.Equal((Pack("{}")["small"].AsInt32(), Pack("{}")["word"].AsString()), (-3, "hi"));
        }

        public static void NumbersConvertAndWhatIsNotThereIsZero()
        {
            Value value = Pack("{\"small\": -5, \"id\": \"18446744073709551615\", \"ratio\": -2.75, \"big\": 1e12, \"list\": [7]}");
            Check.Items(new[] { "small", "tiny", "id", "ratio", "big", "word", "later", "gone" }.Select(name => value[name].AsInt32()), -5, -5, int.MaxValue, -2, int.MaxValue, 0, 0, 0);
            Check.Items(new[] { "small", "id", "ratio", "big" }.Select(name => value[name].AsUInt64(255)), 0UL, 255UL, 0UL, 255UL);
            Check.Items(new[] { -1, 0, 1 }.Select(i => value["list"][i].AsDouble()), 0, 7, 0);
            Check.Equal((value["gone"]["deeper"][3].Exists, value["gone"].AsString(), value["gone"].Count), (false, "", 0));
            string word = value["word"].AsString("ho");
            Check.That(word == "hi" && ReferenceEquals(value["word"].AsString(word), word), "a text that has not changed is not made again");
        }

        public static void ZerosThatWereLeftOffAreRead()
        {
            var bytes = Enumerable.Repeat((byte)0xff, 45).ToArray();
            (bytes[22], bytes[23], bytes[24]) = (2, 0, (byte)'a');
            var value = new Value(Sample.Layout, bytes, 0, 25);
            Check.Equal((value["word"].AsString(), value["list"].Count), ("a\0", 0));
        }

        public static void WhatDoesNotFitIsRefusedByName()
        {
            foreach ((string json, string words) in new[]
            {
                ("{'small': 128}", "'small': 128 does not fit Int8"), ("{'small': -129}", "'small': -129"), ("{'small': 1.5}", "'small': 1.5"),
                ("{'id': -1}", "'id': -1"), ("{'id': 1e20}", "'id'"), ("{'on': 2}", "'on': 2"), ("{'ratio': 1e39}", "'ratio'"),
                ("{'ratio': 'NaN'}", "'ratio': NaN"), ("{'ratio': '-Infinity'}", "'ratio'"), ("{'ratio': 'much'}", "'ratio'"),
                ("{'word': 'éééé'}", "8 bytes"), ("{'word': '\\ud83d'}", "half of a character"), ("{'word': 1}", "'word'"),
                ("{'list': [1, 2, 3]}", "room for 2"), ("{'list': {}}", "'list'"), ("{'typo': 1}", "'typo': there is no such field"),
            })
            {
                Check.Throws<ArgumentException>(words.Replace('\'', '"'), () => Pack(json.Replace('\'', '"')));
            }
        }

        public static void JsonIsReadStrictlyAndWrittenBack()
        {
            Check.Equal(JsonTree.Parse(" { \"b\" : [ 1 , -0.5E+3 , null ] , \"a\" : \"\\n\\u0041\\/\\\"\" } ").ToString(), "{\"a\":\"\\u000aA/\\\"\",\"b\":[1,-0.5E+3,null]}");
            foreach (string bad in new[] { "", "{", "[1,]", "[,1]", "{\"a\":1,}", "{a:1}", "01", "1.", "-", "1e", "\"a", "\"\\x\"", "\"\\u12\"", "\"\n\"", "nul", "1 2" })
            {
                Check.Throws<FormatException>("bad JSON", () => JsonTree.Parse(bad));
            }
            Check.Throws<FormatException>("nested", () => JsonTree.Parse(new string('[', 100_000)));
            var loop = new JsonTree();
            loop["self"] = loop;
            Check.Throws<ArgumentException>("nested", () => loop.ToString());
        }

        private static Value Pack(string json)
        {
            var bytes = new byte[Sample.Layout.Size];
            ValueWriter.Start(Sample, bytes).SetJson(JsonTree.Parse(json), false);
            return new Value(Sample.Layout, bytes, 0, bytes.Length);
        }
    }
}
