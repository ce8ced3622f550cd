using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;

namespace Throng.Tests
{
    internal static class MirrorTests
    {
        public static void GoldenFramesDecodeToTheirPlainForm() => DecodeGolden((mirror, message) => mirror.Apply(message));

        public static void GoldenFramesDecodeInParts() => DecodeGolden((mirror, message) =>
        {
            var entities = new ProtoReader(message, 0, message.Length);
            while (entities.Next() && entities.Field != 2)
            {
            }
            if (entities.Field != 2)
            {
                return mirror.Apply(message);
            }
            int header = entities.Count < 128 ? 2 : 3;
            byte[] rest = message.Take(entities.Start - header).Concat(message.Skip(entities.Start + entities.Count)).ToArray();
            byte[] Part(int from, int count, ulong more) => new FrameBuilder(0).With(11, more).WithBytes(2, message.Skip(entities.Start + from).Take(count).ToArray()).Build();
            int third = entities.Count / 3;
            Check.Equal(mirror.Apply(Part(0, third, 1).Concat(rest).ToArray()), null);
            Check.Equal(mirror.Apply(Part(third, third, 1)), null);
            return mirror.Apply(Part(2 * third, entities.Count - 2 * third, 0));
        });

        public static void FieldsOfALaterVersionAreSkipped()
        {
            byte[] unknown = { 0xa2, 0x06, 2, 1, 2, 0xa8, 0x06, 0x81, 0x01 };
            Frame frame = new Mirror(Golden.Schema).Apply(unknown.Concat(Golden.Frames[0].Compact).ToArray());
            Check.Equal(frame.Entered.Count, Golden.Frames[0].Plain["enter"].Items.Count);
        }

        public static void FramesOutOfOrderAreRefused()
        {
            Check.Throws<ThrongException>("not full", () => new Mirror(Golden.Schema).Apply(Golden.Frames[1].Compact));
            var mirror = new Mirror(Golden.Schema);
            mirror.Apply(new FrameBuilder(5).Full().Build());
            Check.Throws<ThrongException>("comes after tick 5", () => mirror.Apply(new FrameBuilder(4).Build()));
            Check.Throws<ThrongException>("comes after tick 5", () => mirror.Apply(new FrameBuilder(6).Build()));
        }

        public static void AFullFrameReportsOnlyWhatDiffers()
        {
            var mirror = new Mirror(Golden.Schema);
            Entity kept = mirror.Apply(new FrameBuilder(1).Full().Enter(1, 1).Enter(2, 2).Enter(3, 3).Build()).Entered[0];
            Frame frame = mirror.Apply(new FrameBuilder(2).Full().Enter(4, 4).Enter(2, 9).Enter(1, 1).Build());
            Check.Items(new[] { frame.Left, frame.Entered, frame.Updated }.Select(list => list.Single().Id), 3UL, 4UL, 2UL);
            Check.Equal(mirror.Find(1), kept);

            frame = mirror.Apply(new FrameBuilder(1).Full(history: 1).Enter(1, 1).Build());
            Check.That(frame.Left.Count == 3 && frame.Entered.Single() != kept, "no entity outlasts its history");
        }

        public static void CutAndAlteredFramesDecodeOrAreRefused()
        {
            var random = new Random(18);
            int refused = 0, rounds = 3000;
            for (int round = 0; round < rounds; round++)
            {
                var mirror = new Mirror(Golden.Schema);
                var stage = new Stage(mirror);
                int damaged = random.Next(round % 20 == 0 ? Golden.Frames.Length : 4);
                try
                {
                    for (int i = 0; i < Math.Min(damaged + 3, Golden.Frames.Length); i++)
                    {
                        Frame frame = mirror.Apply(i == damaged ? Damage(Golden.Frames[i].Compact, random) : Golden.Frames[i].Compact);
                        if (i == damaged && frame != null)
                        {
                            Check.That(mirror.Entities.All(entity => mirror.Find(entity.Id) == entity && Describe(entity) != null), "the mirror is whole");
                            Check.That(frame.Events.All(happened => happened.Payload.ToJson().Kind == JsonKind.Object), "the events can be read");
                            stage.Update(default, frame.Tick - 0.5);
                        }
                    }
                }
                catch (ThrongException e) when (e.Code == "data_loss")
                {
                    refused++;
                }
            }
            Check.That(refused > rounds / 4 && refused < rounds, $"some decode and some do not: {refused} were refused");
        }

        public static void AnAlteredSchemaIsReadOrRefused()
        {
            var random = new Random(18);
            int refused = 0;
            for (int round = 0; round < 300; round++)
            {
                char[] text = Golden.Schema.Text.ToCharArray();
                int[] digits = Enumerable.Range(0, text.Length).Where(i => char.IsDigit(text[i])).ToArray();
                text[digits[random.Next(digits.Length)]] = "0123456789-\"]"[random.Next(13)];
                try
                {
                    var mirror = new Mirror(Schema.Parse(new string(text)));
                    Check.That(mirror.Apply(Golden.Frames[0].Compact).Entered.All(entity => Describe(entity) != null), "the entities can be read");
                }
                catch (ThrongException)
                {
                    refused++;
                }
            }
            Check.That(refused is > 50 and < 300, $"some are read and some are not: {refused} were refused");
            Check.Throws<ThrongException>("format 2", () => Schema.Parse("{\"format\": 2}"));
        }

        private static byte[] Damage(byte[] message, Random random)
        {
            byte[] damaged = message.Take(random.Next(4) == 0 ? 1 + random.Next(message.Length) : message.Length).ToArray();
            for (int changes = random.Next(damaged.Length < message.Length ? 0 : 1, 4); changes > 0; changes--)
            {
                damaged[random.Next(damaged.Length)] ^= (byte)(random.Next(2) == 0 ? 1 << random.Next(8) : random.Next(256));
            }
            return damaged;
        }

        private static void DecodeGolden(Func<Mirror, byte[], Frame> apply)
        {
            var mirror = new Mirror(Golden.Schema);
            // The first is kept from what the frames report alone.
            var reported = new SortedDictionary<ulong, JsonTree>();
            var want = new SortedDictionary<ulong, JsonTree>();
            foreach ((byte[] compact, JsonTree plain) in Golden.Frames)
            {
                Frame frame = apply(mirror, compact);
                Follow(reported, frame);
                Follow(want, plain);
                Check.Equal((frame.Tick, frame.Full, frame.EventsMissed), (plain["tick"].AsUInt64(), plain["full"].AsBool(), plain["eventsMissed"].AsBool()));
                Check.Items(reported.Keys, want.Keys.ToArray());
                Check.Items(reported.Values.Select(Canonical), want.Values.Select(Canonical).ToArray());
                Check.Items(mirror.Entities.OrderBy(entity => entity.Id).Select(Describe).Select(Canonical), want.Values.Select(Canonical).ToArray());
                Check.Items(frame.Left.Where(entity => entity.Destroyed).Select(entity => entity.Id), plain["destroyed"].Items.Select(id => id.AsUInt64()).ToArray());
                Check.Items(frame.Events.Select(Describe).Select(Canonical), plain["events"].Items.Select(Canonical).ToArray());
                Check.Items(frame.Globals.Select(name => Canonical(mirror.Global(name).ToJson())), plain["globals"].Names.Select(name => Canonical(plain["globals"][name])).ToArray());
            }
            Check.That(Golden.Frames.Length > 50, "the stream is long");
        }

        private static void Follow(IDictionary<ulong, JsonTree> view, Frame frame)
        {
            foreach (Entity entity in frame.Left)
            {
                view.Remove(entity.Id);
            }
            foreach (Entity entity in frame.Entered)
            {
                view.Add(entity.Id, new JsonTree { ["template"] = entity.Template });
            }
            foreach (Entity entity in frame.Entered.Concat(frame.Updated))
            {
                foreach (Declaration fragment in Golden.Schema.Fragments.Where(f => entity.Changed(f.Name) || entity.Removed(f.Name)))
                {
                    view[entity.Id][fragment.Name] = entity[fragment.Name].ToJson();
                }
            }
        }

        private static void Follow(IDictionary<ulong, JsonTree> view, JsonTree plain)
        {
            foreach (ulong id in plain["full"].AsBool() ? view.Keys.ToArray() : plain["leave"].Items.Select(id => id.AsUInt64()))
            {
                view.Remove(id);
            }
            foreach (JsonTree change in plain["enter"].Items)
            {
                view.Add(change["id"].AsUInt64(), new JsonTree { ["template"] = change["template"].AsString() });
            }
            foreach (JsonTree change in plain["enter"].Items.Concat(plain["update"].Items))
            {
                foreach (string name in change["fragments"].Names.Concat(change["removed"].Items.Select(name => name.AsString())))
                {
                    view[change["id"].AsUInt64()][name] = change["fragments"][name];
                }
            }
        }

        private static JsonTree Describe(Entity entity)
        {
            var json = new JsonTree { ["template"] = entity.Template };
            foreach (Declaration fragment in entity.Fragments)
            {
                json[fragment.Name] = entity[fragment.Name].ToJson();
            }
            return json;
        }

        private static JsonTree Describe(WorldEvent happened) => new JsonTree
        {
            ["name"] = happened.Name,
            ["tick"] = happened.Tick,
            ["entity"] = happened.Entity == 0 ? JsonTree.Null : happened.Entity,
            ["position"] = happened.Position is Vec3 at ? new JsonTree(new JsonTree[] { at.X, at.Y, at.Z }) : null,
            ["payload"] = happened.Payload.ToJson(),
        };

        /// <summary>Spells each number in one way, and leaves out members that are null.</summary>
        private static string Canonical(JsonTree json) => json.Kind switch
        {
            JsonKind.Number => json.AsDouble().ToString("G17", CultureInfo.InvariantCulture),
            JsonKind.Array => $"[{string.Join(",", json.Items.Select(Canonical))}]",
            JsonKind.Object => $"{{{string.Join(",", json.Names.Where(name => json[name].Kind != JsonKind.Null).Select(name => $"{name}:{Canonical(json[name])}"))}}}",
            _ => json.ToString(),
        };
    }
}
