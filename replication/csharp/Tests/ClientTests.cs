using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;

namespace Throng.Tests
{
    internal static class ClientTests
    {
        public static void EventsComeInOrderAndSpareEachOther()
        {
            var rig = new Rig();
            var heard = new List<string>();
            rig.Client.SchemaChanged += schema => heard.Add(schema.Simulation);
            rig.Client.Left += entity => heard.Add($"left {entity.Id}");
            rig.Client.Entered += entity => heard.Add(entity.Id == 9 ? throw new ThrongException("unavailable", "a handler's own") : $"entered {entity.Id}");
            rig.Client.Updated += entity => heard.Add($"updated {entity.Id}");
            rig.Client.EventReceived += happened => heard.Add(happened.TryGet(out Note note) ? $"note {note.Serial}" : "other");
            rig.Client.FrameApplied += frame => heard.Add($"frame {frame.Tick}");
            rig.Join().Show(new FrameBuilder(11).Enter(8, 1));
            Check.Throws<ThrongException>("a handler's own", () => rig.Show(new FrameBuilder(12).Rewrite(1).Leave().Enter(9, 0).Enter(10, 0).WithBytes(5, 0x2a, 1, 3)));
            Check.Items(heard, "fake", "entered 7", "frame 10", "entered 8", "frame 11", "left 8", "entered 10", "updated 7", "note 3", "frame 12");
            Check.Equal(rig.Client.State, ClientState.Connected);
        }

        public static void AnInputCarriesItsSeenTickAndIsCheckedFirst()
        {
            var rig = new Rig();
            Check.Throws<InvalidOperationException>("no frame yet", () => rig.Client.Send("walk"));
            rig.Join(received: 4, applied: 4);
            Check.Throws<ArgumentException>("no player input named \"fly\"", () => rig.Client.Send("fly"));
            Check.Throws<ArgumentException>("\"x\": NaN", () => rig.Client.Send(new Walk { X = float.NaN }));
            Check.Throws<ArgumentException>("not a tick", () => rig.Client.Send("walk", null, double.NaN));
            rig.Client.Send(new Walk { X = 1 }, 8.75);
            rig.Client.Send("walk");
            Check.Items(rig.Socket.Inputs, (5UL, 8UL, 192UL, "00-00-80-3F"), (6UL, 10UL, 0UL, ""));
            Check.Equal(Enumerable.Range(0, 100).Count(_ => rig.Client.Send("walk") != 0), Client.MaxPending - 2);
            rig.Client.Dispose();
            Check.Throws<InvalidOperationException>("has ended", () => rig.Client.Send("walk"));
        }

        public static void ANewConnectionGetsWhatWasNeitherAppliedNorRefused()
        {
            Rig rig = Sending(4);
            rig.Tell("refusal", new JsonTree { ["code"] = "failed_precondition", ["message"] = "too far", ["sequence"] = 3UL });
            rig.Show(new FrameBuilder(12).Applied(1));
            rig.Client.Leave();
            rig.Cut();
            rig.Client.Send("walk");
            var heard = new List<object>();
            rig.Client.Reconnected += heard.Add;
            rig.Client.FrameApplied += frame => heard.Add(frame.EventsMissed);
            rig.Join(tick: 20, applied: 1);

            JsonTree request = rig.Socket.Texts[0]["subscribe"];
            Check.Equal((request["seenTick"].AsUInt64(), request["seenWorld"].AsString()), (12UL, "w"));
            Check.Items(rig.Socket.Inputs.Select(input => input.Sequence), 2UL, 4UL, 5UL);
            Check.That(rig.Socket.Texts.Last()["command"]["leave"].AsBool(), "it still leaves");
            Check.Items(heard, "http://b:1", true);
            Check.Items(rig.Refusals.Select(refusal => (refusal.Sequence, refusal.Message)), (3UL, "too far"));
        }

        public static void AFrameThatTheConnectionCutsShortIsForgotten()
        {
            Rig rig = new Rig().Join();
            rig.Show(new FrameBuilder(11).With(11, 1).Enter(8, 1));
            rig.Cut();
            rig.Join(tick: 12);
            Check.Equal((rig.Client.Mirror.Tick, rig.Client.Mirror.Entities.Count), (12UL, 1));
        }

        public static void ANewSessionGetsOnlyWhatTheOldOneCannotHaveApplied()
        {
            foreach ((string token, string resent, string doubtful) in new[] { (Rig.Token(2, 1, 2), "3 4", ""), (Rig.Token(3, 2, 9), "4", "1 2 3") })
            {
                Rig rig = Sending(3);
                rig.Refresh = () => Task.FromResult(token);
                rig.Now++;
                rig.Tell("closed", new JsonTree { ["code"] = "unauthenticated" });
                rig.Client.Send("walk");
                rig.Join(tick: 20);
                Check.Equal(string.Join(" ", rig.Socket.Inputs.Select(input => input.Sequence)), resent);
                Check.Equal(string.Join(" ", rig.Refusals.Select(refusal => refusal.Sequence)), doubtful);
            }
        }

        public static void ANewSchemaRepacksInputsByName()
        {
            Rig rig = Sending(1);
            rig.Client.Send("say", new JsonTree { ["text"] = "hello" });
            rig.Client.Send(new Walk { X = 0.5f });
            Entity before = rig.Client.Entity;
            rig.Cut();
            const string x = "{\"name\":\"x\",\"type\":{\"kind\":\"float32\",\"size\":4,\"packed_size\":4},\"offset\":0,\"packed_offset\":0}";
            const string east = "{\"name\":\"east\",\"was\":\"x\",\"type\":{\"kind\":\"uint8\",\"packed_size\":1},\"packed_offset\":2}";
            rig.Join(tick: 20, schema: Golden.Schema.Text.Replace(x, east).Replace("\"say\"", "\"shout\""));
            Check.Items(rig.Socket.Inputs.Select(input => input.Packed), "00-00-01");
            Check.Items(rig.Refusals.Select(refusal => (refusal.Sequence, refusal.Code)), (2UL, "aborted"), (3UL, "aborted"));
            Check.That(rig.Client.Entity != before && rig.Client.Mirror.Schema.Inputs[1].Name == "shout", "the mirror starts afresh");
        }

        public static void AnotherWorldGetsNoInputs()
        {
            Rig rig = Sending(2);
            rig.Cut();
            rig.Join(tick: 1, world: "other");
            Check.Equal((rig.Socket.Inputs.Count, rig.Client.Pending, rig.Client.Mirror.Tick), (0, 0, 1UL));
        }

        public static void TheLatestSelectionWinsAndARefusedOneIsNotAskedForAgain()
        {
            Rig rig = new Rig().Join();
            var selection = new Selection();
            foreach (string room in new[] { "taken", "skipped", "refused" })
            {
                selection.Room = room;
                rig.Client.Select(selection);
                rig.Pass(0.001);
            }
            rig.Pass(0.1);
            Check.Items(rig.Socket.Texts.Skip(1).Select(text => text["command"]["select"]["room"].AsString()), "taken", "refused");
            rig.Tell("refusal", new JsonTree { ["code"] = "invalid_argument", ["revision"] = 2 });
            rig.Show(new FrameBuilder(11).Revision(1));
            rig.Client.Select(new Selection { Room = "unanswered" });
            rig.Pass(0.1);
            rig.Cut();
            rig.Join(tick: 20);
            Check.Equal(rig.Socket.Texts[0]["subscribe"]["selection"]["room"].AsString(), "taken");
            Check.Equal(rig.Socket.Texts[1]["command"]["select"]["room"].AsString(), "unanswered");
            Check.Throws<ArgumentException>("the limit is", () => rig.Client.Select(new Selection { Keys = { new string('k', 256 << 10) } }));
        }

        public static void ASilentNodeIsPingedAndGivenUpButASlowOneIsNot()
        {
            Rig rig = new Rig().Join();
            for (int i = 0; i < 10; i++)
            {
                rig.Pass(3);
                rig.Socket.HeardAt = rig.Now + 1; // Some more of a large frame has come.
                rig.Pass(1);
            }
            rig.Pass(3);
            Check.That(rig.Socket.Texts.Last()["command"]["ping"].AsBool() && !rig.Socket.Disposed, "it pings and waits");
            rig.Pass(6);
            Check.That(rig.Socket.Disposed && rig.Client.State == ClientState.Reconnecting, "it gives the node up");
        }

        public static void ReconnectingBacksOffAndEndsWithThePatience()
        {
            Rig rig = new Rig(TimeSpan.FromSeconds(20)).Join();
            while (rig.Client.State != ClientState.Closed && rig.Now < 30)
            {
                rig.Socket.Lost = true;
                rig.Pass(0.01);
            }
            Check.That(rig.Now is >= 20 and < 23 && rig.Sockets.Count is > 15 and < 60, $"it ends at {rig.Now} after {rig.Sockets.Count} tries");
        }

        public static void AFirstConnectionTriesEachAddressOnce()
        {
            var rig = new Rig();
            for (int i = 0; i < 10; i++)
            {
                rig.Pass(2);
                rig.Socket.Opened = false;
                rig.Pass(2);
            }
            Check.Equal((rig.Sockets.Count, rig.Client.Error.Message), (2, "http://b:1 does not answer"));
            Check.Throws<ArgumentException>("no address", () => new Client(new ClientOptions()));
            Check.Throws<ArgumentException>("\"a:b\"", () => new Client(new ClientOptions { Addresses = { "a:b" } }));
        }

        public static void ATokenThatFailsOrHangsIsAskedForAgainUnlessItIsRefused()
        {
            Rig rig = new Rig().Join();
            var answers = new Queue<Func<Task<string>>>(new Func<Task<string>>[]
            {
                () => throw new InvalidOperationException("the backend is down"),
                () => new TaskCompletionSource<string>().Task,
                () => throw new ThrongException("failed_precondition", "the session is over"),
            });
            rig.Refresh = () => answers.Dequeue()();
            rig.Cut();
            for (int i = 0; i < 30; i++)
            {
                rig.Pass(1);
            }
            Check.Equal((rig.Client.Error.Code, rig.Client.Error.Message), ("failed_precondition", "cannot get a token: the session is over"));
        }

        public static void AMalformedMessageEndsTheClientOnce()
        {
            foreach (bool isText in new[] { false, true })
            {
                Rig rig = new Rig().Join();
                var ends = new List<string>();
                rig.Client.Closed += error => ends.Add(error.Code);
                rig.Deliver(new byte[] { 0x12, 9 }, isText);
                rig.Pass(10);
                Check.Items(ends, "data_loss");
                Check.That(rig.Sockets.Single().Disposed, "it stays closed");
            }
        }

        private static Rig Sending(int inputs)
        {
            Rig rig = new Rig().Join();
            for (int i = 0; i < inputs; i++)
            {
                rig.Client.Send(new Walk { X = 1 });
            }
            return rig;
        }
    }
}
