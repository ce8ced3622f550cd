using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Throng.Tests
{
    /// <summary>These need a node with the test game, which the environment names.</summary>
    internal static class AgainstANode
    {
        private static readonly string Address = Variable("THRONG_ADDR"), Token = Variable("THRONG_TOKEN"), Dead = Variable("DEAD_ADDR");
        private static readonly Backend Backend = new Backend(new[] { Dead, Address }, Token);

        public static async Task APlayerFarAwayIsNeverCorrected()
        {
            Admission ann = await Backend.AdmitAsync("ann", new AdmitOptions { Data = Encoding.UTF8.GetBytes("{\"X\": 398, \"Y\": 5}") });
            using Client client = Connect(new ClientOptions { Addresses = { Dead, Variable("FAR_ADDR") }, Token = ann.Token });
            var me = new Predictor<Vec3, JsonInput>(client, entity => entity.Position, (at, move) => at + new Vec3(move.Value["dx"].AsDouble(), 0), at => at);
            for (int i = 1; i <= 10; i++)
            {
                me.Send(new JsonInput("move", new JsonTree { ["dx"] = 0.3 }), client.Clock.Tick());
                Check.Near(me.Position, (398 + 0.3 * i) % 400, 5);
                client.Poll(TimeSpan.FromSeconds(1));
            }
            Until(client, () => client.Pending == 0);
            Check.Near(client.Entity.Position, 1, 5);
            Check.Equal((me.Corrections, client.Entity["walk"]["steps"].AsInt32(), client.Entity["name"]["text"].AsString()), (0L, 10, "ann"));
            client.Leave();
            Until(client, () => client.State == ClientState.Closed);
            Check.Equal(client.Error.Reason, "left");
        }

        public static async Task EachInputIsAppliedOnceAcrossARenewedToken()
        {
            Admission bob = await Backend.AdmitAsync("bob");
            int tokens = 0, sent = 0;
            async Task<string> Renew(CancellationToken cancel) => (await Backend.RenewAsync("bob", bob.Session, TimeSpan.FromSeconds(tokens++ == 0 ? 2 : 600), cancel)).Token;
            using Client client = Connect(new ClientOptions { Addresses = { Address }, Refresh = Renew });
            bool reconnected = false;
            client.Reconnected += _ => reconnected = true;
            Until(client, () =>
            {
                sent += client.Pending < 4 && client.Send("move") != 0 ? 1 : 0;
                return reconnected;
            });
            Until(client, () => client.Pending == 0);
            Check.Equal(client.Entity["walk"]["steps"].AsInt32(), sent);
            await Backend.KickAsync("bob");
            Until(client, () => client.State == ClientState.Closed);
            Check.Equal(client.Error.Reason, "kicked");
        }

        public static void ALargeViewComesInPartsAndCanBeNarrowed()
        {
            using var client = new Client(new ClientOptions { Addresses = { Address }, Token = Token, Selection = new Selection { Templates = { "wanderer" }, Every = 5 } });
            var refusals = new List<ThrongException>();
            (int largest, bool current) = (0, false);
            client.Refused += refusals.Add;
            client.FrameApplied += frame => (largest, current) = (Math.Max(largest, frame.Size), frame.Current);
            Until(client, () => client.State == ClientState.Connected);
            Check.That(largest > 32 << 10 && client.Mirror.Entities.Count == 3000, $"{client.Mirror.Entities.Count} entities came in {largest} bytes");
            Check.Throws<InvalidOperationException>("only a player", () => client.Send("move"));

            client.Select(new Selection { Room = "cellar" });
            Until(client, () => refusals.Count > 0);
            Check.That(refusals[0].Code == "invalid_argument" && refusals[0].Message.Contains("room"), refusals[0].Message);
            client.Select(new Selection { Area = Area.Circle(100, 100, 50), Fragments = { "position" }, Bands = { (40, 2) }, Budget = 9000, MaxEntities = 20 });
            // One in the outer band may show an older place at first.
            Until(client, () => current && client.Mirror.Entities.All(entity => (entity.Position - new Vec3(100, 100)).Length < 51));
            Check.That(client.Mirror.Entities.Count > 0 && client.Mirror.Entities.Count <= 20, $"it sees {client.Mirror.Entities.Count} in the circle");
        }

        public static async Task ARepeatedCallActsOnceAndTheOutboxIsRead()
        {
            // This proxy passes each call on, and loses its answer.
            using var backend = new Backend(new[] { Variable("LOSSY_ADDR"), Address }, Token);
            await backend.SubmitAsync("award", new JsonTree { ["player"] = "cy", ["points"] = 1 });
            await backend.SubmitAsync("award", new JsonTree { ["player"] = "cy", ["points"] = 2 });
            var records = new List<OutboxRecord>();
            while (records.Count < 2)
            {
                records.AddRange((await backend.ReadOutboxAsync(records.LastOrDefault()?.Cursor ?? default, TimeSpan.FromSeconds(10))).Records);
            }
            Check.Items(records.Select(record => $"{record.Name} {record.Payload["points"]}"), "scored 1", "scored 2");
            Check.Equal(Check.Throws<ThrongException>("", () => backend.AdmitAsync("cy", new AdmitOptions { OutboxCursor = records[0].Cursor }).Wait()).Code, "aborted");
            await backend.AckOutboxAsync(records[1].Cursor);
            while ((await backend.ReadOutboxAsync()).Records.Count > 0)
            {
                await Task.Delay(10);
            }
        }

        public static async Task TheBackendDescribesCountsAndFailsByName()
        {
            Check.Equal((await Backend.DescribeAsync()).Simulation, "testgame");
            (ulong _, uint[] counts, ulong total) = await Backend.DensityAsync(2, 3, Area.Box(0, 0, 200, 400));
            Check.That(counts.Length == 6 && total is > 1000 and < 2000 && (ulong)counts.Sum(count => count) == total, $"{total} entities are half of the world");
            Check.Equal(Check.Throws<ThrongException>("typo", () => Backend.SubmitAsync("award", new JsonTree { ["typo"] = 1 }).Wait()).Code, "invalid_argument");

            using var nowhere = new Backend(new[] { Dead }) { Patience = TimeSpan.Zero };
            Check.That(Check.Throws<ThrongException>("cannot reach", () => nowhere.DescribeAsync().Wait()).Temporary, "a dead node is unavailable");
            Check.Throws<OperationCanceledException>("", () => Backend.DescribeAsync(new CancellationToken(true)).Wait());
            using var stranger = new Client(new ClientOptions { Addresses = { Address }, Token = "wrong" });
            Until(stranger, () => stranger.State == ClientState.Closed);
            Check.Equal(stranger.Error.Code, "unauthenticated");
        }

        public static async Task ASilentNodeIsPassedOver()
        {
            using var backend = new Backend(new[] { Variable("SILENT_ADDR"), Address }, Token) { AttemptTime = TimeSpan.FromSeconds(0.3), Patience = TimeSpan.FromSeconds(60) };
            Check.Equal((await backend.DescribeAsync()).Simulation, "testgame");
        }

        private static string Variable(string name) => Environment.GetEnvironmentVariable(name) ?? throw new InvalidOperationException(name + " is not set");

        private static Client Connect(ClientOptions options)
        {
            var client = new Client(options);
            Until(client, () => client.State == ClientState.Connected);
            return client;
        }

        private static void Until(Client client, Func<bool> holds)
        {
            for (double deadline = Clock.Now + 40; !holds(); client.Poll(TimeSpan.FromMilliseconds(100)))
            {
                Check.That(client.State != ClientState.Closed && Clock.Now < deadline, $"the wait ends: {client.Error}");
            }
        }
    }
}
