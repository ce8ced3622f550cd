using System;
using System.Collections.Generic;
using System.Linq;
using System.Net.Http;
using System.Net.Http.Headers;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Throng
{
    /// <summary>
    /// Makes a game backend's calls. While a node or a proxy is unavailable or silent, a call is tried at the
    /// next address. It is safe for any thread. A call fails with a <see cref="ThrongException"/>.
    /// </summary>
    public sealed class Backend : IDisposable
    {
        private const string WorldService = "throng.v1.WorldService/";
        private const int MaxReplyBytes = 256 << 20;

        private readonly string[] addresses;
        private readonly string token;
        private readonly HttpClient http;
        private readonly bool ownsHttp;
        // The place of the address that last answered.
        private volatile int answered;

        /// <summary>Makes a backend.</summary>
        /// <param name="addresses">Nodes of one cluster, as HOST:PORT or URLs.</param>
        /// <param name="token">A backend's token, if the cluster has a secret.</param>
        /// <param name="http">Makes the requests, if it is given. It stays the caller's.</param>
        public Backend(IEnumerable<string> addresses, string token = null, HttpClient http = null)
        {
            this.addresses = Addresses.Parse(addresses);
            this.token = token?.Trim();
            this.http = http ?? new HttpClient { Timeout = Timeout.InfiniteTimeSpan, MaxResponseContentBufferSize = MaxReplyBytes };
            ownsHttp = http == null;
        }

        /// <summary>How long a call goes on after its first failure. Each address is tried even with zero.</summary>
        public TimeSpan Patience { get; set; } = TimeSpan.FromSeconds(5);

        /// <summary>How long one of several nodes has to answer, besides any wait that the call asks for.</summary>
        public TimeSpan AttemptTime { get; set; } = TimeSpan.FromSeconds(10);

        /// <summary>Returns the world's schema.</summary>
        public async Task<Schema> DescribeAsync(CancellationToken cancel = default) =>
            Schema.Parse((await CallAsync("Describe", null, cancel).ConfigureAwait(false))["schema"].AsString());

        /// <summary>Starts a player's session, and ends any earlier one under the key.</summary>
        public async Task<Admission> AdmitAsync(string key, AdmitOptions options = null, CancellationToken cancel = default)
        {
            options ??= new AdmitOptions();
            var request = new JsonTree
            {
                ["key"] = key,
                ["data"] = Convert.ToBase64String(options.Data ?? Array.Empty<byte>()),
                ["idempotencyKey"] = options.IdempotencyKey,
                ["tokenSeconds"] = Math.Ceiling(options.TokenLife.TotalSeconds),
                ["outboxCursor"] = options.OutboxCursor?.ToJson(),
            };
            return new Admission(await CallAsync("Admit", request, cancel).ConfigureAwait(false));
        }

        /// <summary>Returns a new token for a session. Once that is over, it fails with "failed_precondition". A life of zero means a day.</summary>
        public async Task<Admission> RenewAsync(string key, ulong session, TimeSpan tokenLife = default, CancellationToken cancel = default)
        {
            if (session == 0)
            {
                throw new ArgumentOutOfRangeException(nameof(session), "0 is not a session");
            }
            var request = new JsonTree { ["key"] = key, ["renewSession"] = session, ["tokenSeconds"] = Math.Ceiling(tokenLife.TotalSeconds) };
            return new Admission(await CallAsync("Admit", request, cancel).ConfigureAwait(false));
        }

        /// <summary>Ends a player's session, and returns the tick. Session 0 means whichever is current.</summary>
        public async Task<ulong> KickAsync(string key, ulong session = 0, CancellationToken cancel = default) =>
            (await CallAsync("Kick", new JsonTree { ["key"] = key, ["session"] = session }, cancel).ConfigureAwait(false))["tick"].AsUInt64();

        /// <summary>Sends an input to the world, and returns the tick that applied it. Pending says that the world is paused, and the input waits for that tick.</summary>
        public async Task<(ulong Tick, bool Pending)> SubmitAsync(string name, JsonTree value = null, string idempotencyKey = null, CancellationToken cancel = default)
        {
            var request = new JsonTree { ["name"] = name, ["value"] = value ?? new JsonTree(), ["idempotencyKey"] = idempotencyKey };
            JsonTree reply = await CallAsync("Submit", request, cancel).ConfigureAwait(false);
            return (reply["tick"].AsUInt64(), reply["pending"].AsBool());
        }

        /// <summary>Returns the unacknowledged records after a cursor. If there is none it waits, for 30 s at most. A limit of 0 means 1,000.</summary>
        public async Task<OutboxPage> ReadOutboxAsync(OutboxCursor after = default, TimeSpan wait = default, uint limit = 0, CancellationToken cancel = default)
        {
            var request = new JsonTree { ["after"] = after.ToJson(), ["waitMs"] = Math.Ceiling(wait.TotalMilliseconds), ["limit"] = limit };
            return new OutboxPage(await CallAsync("ReadOutbox", request, cancel).ConfigureAwait(false));
        }

        /// <summary>Drops the records up to and including a cursor, for all readers.</summary>
        public Task AckOutboxAsync(OutboxCursor through, CancellationToken cancel = default) =>
            CallAsync("AckOutbox", new JsonTree { ["through"] = through.ToJson() }, cancel);

        /// <summary>Counts entities on a grid over a box, or over the whole world. The counts go row by row, from the least X and Y.</summary>
        public async Task<(ulong Tick, uint[] Counts, ulong Total)> DensityAsync(uint columns, uint rows, Area box = null, string room = null, CancellationToken cancel = default)
        {
            var request = new JsonTree { ["columns"] = columns, ["rows"] = rows, ["room"] = room, [box?.Name ?? "box"] = box?.Json };
            JsonTree reply = await CallAsync("Density", request, cancel).ConfigureAwait(false);
            return (reply["tick"].AsUInt64(), reply["counts"].Items.Select(count => (uint)count.AsUInt64()).ToArray(), reply["total"].AsUInt64());
        }

        /// <summary>
        /// Calls any method, with request and reply in protobuf's JSON. Admit, Submit and Apply get an idempotency key if
        /// they have none, so each acts once. Steer, and commands such as Step, are never repeated.
        /// </summary>
        /// <param name="method">One of WorldService, such as "Admit", or a full name such as "throng.v1.OperatorService/GetStatus".</param>
        /// <param name="request">The request. Null is an empty one.</param>
        /// <param name="cancel">Ends the call.</param>
        public async Task<JsonTree> CallAsync(string method, JsonTree request = null, CancellationToken cancel = default)
        {
            request ??= new JsonTree();
            string path = method.Contains("/") ? method : WorldService + method;
            string name = path.Substring(path.LastIndexOf('/') + 1);
            bool keyed = name is "Admit" or "Submit" or "Apply";
            bool repeatable = keyed || name is "Describe" or "Density" or "Kick" or "ReadOutbox" or "AckOutbox" or "QueryEntities"
                || name.StartsWith("Get", StringComparison.Ordinal);
            byte[] body = Encoding.UTF8.GetBytes((keyed ? WithKey(request) : request).ToString());
            // A silent node is given up only if there is another to ask.
            TimeSpan wait = TimeSpan.FromMilliseconds(Math.Min(request["waitMs"].AsUInt64() + request["wait_ms"].AsUInt64(), 30_000));
            TimeSpan limit = repeatable && addresses.Length > 1 ? AttemptTime + wait : Timeout.InfiniteTimeSpan;

            double deadline = double.PositiveInfinity, backoff = Addresses.MinBackoffSeconds;
            for (int tries = 1, place = answered; ; tries++, place = (place + 1) % addresses.Length)
            {
                try
                {
                    JsonTree reply = await Post(addresses[place], path, body, limit, cancel).ConfigureAwait(false);
                    answered = place;
                    return reply;
                }
                catch (ThrongException e) when (repeatable && e.Code is "unavailable" or "deadline_exceeded")
                {
                    deadline = Math.Min(deadline, Clock.Now + Patience.TotalSeconds);
                    if (tries >= addresses.Length && Clock.Now >= deadline)
                    {
                        throw;
                    }
                }
                if (tries % addresses.Length == 0)
                {
                    await Task.Delay(TimeSpan.FromSeconds(Addresses.Jittered(backoff)), cancel).ConfigureAwait(false);
                    backoff *= 2;
                }
            }
        }

        /// <summary>Closes the connections, unless the HttpClient is the caller's.</summary>
        public void Dispose()
        {
            if (ownsHttp)
            {
                http.Dispose();
            }
        }

        /// <summary>Returns a request with an idempotency key. It leaves the caller's alone, which may be sent again as a new one.</summary>
        private static JsonTree WithKey(JsonTree request)
        {
            var keyed = new JsonTree();
            foreach (string name in request.Names.Where(name => name != "idempotency_key"))
            {
                keyed[name] = request[name];
            }
            string key = request["idempotencyKey"].AsString(request["idempotency_key"].AsString());
            keyed["idempotencyKey"] = key.Length > 0 ? key : Guid.NewGuid().ToString("N");
            return keyed;
        }

        private static JsonTree ParseReply(byte[] reply)
        {
            try
            {
                return JsonTree.Parse(Encoding.UTF8.GetString(reply));
            }
            catch (FormatException)
            {
                // A proxy may answer with anything.
                return JsonTree.Null;
            }
        }

        private async Task<JsonTree> Post(string address, string path, byte[] body, TimeSpan limit, CancellationToken cancel)
        {
            using var attempt = CancellationTokenSource.CreateLinkedTokenSource(cancel);
            using var request = new HttpRequestMessage(HttpMethod.Post, $"{address}/{path}") { Content = new ByteArrayContent(body) };
            attempt.CancelAfter(limit);
            request.Content.Headers.ContentType = new MediaTypeHeaderValue("application/json");
            request.Headers.Authorization = string.IsNullOrEmpty(token) ? null : new AuthenticationHeaderValue("Bearer", token);
            int status;
            JsonTree reply;
            try
            {
                using HttpResponseMessage response = await http.SendAsync(request, attempt.Token).ConfigureAwait(false);
                status = (int)response.StatusCode;
                reply = ParseReply(await response.Content.ReadAsByteArrayAsync().ConfigureAwait(false));
            }
            catch (Exception e) when (e is not (ObjectDisposedException or FormatException) || attempt.IsCancellationRequested)
            {
                // Each runtime has its own exceptions for a broken connection.
                cancel.ThrowIfCancellationRequested();
                throw ThrongException.Unavailable(
                    attempt.IsCancellationRequested ? $"{address} does not answer" : $"cannot reach {address}: {e.GetBaseException().Message}", e);
            }
            if (status == 200 && reply.Kind == JsonKind.Object)
            {
                return reply;
            }
            string code = reply["code"].AsString();
            throw code.Length > 0 && code.All(c => c is '_' or (>= 'a' and <= 'z'))
                ? ThrongException.From(reply)
                : new ThrongException(status is 429 or 502 or 503 or 504 ? "unavailable" : "unknown", $"{request.RequestUri} answered {status}, and not as a node does");
        }
    }
}
