using System;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Throng
{
    /// <summary>Goes from one connection to the next: it gets tokens, dials, notices silence and backs off.</summary>
    internal sealed class Link : IDisposable
    {
        // All in seconds. A node that has been quiet is pinged, and given up if it does not answer.
        private const double TokenTime = 15, DialTime = 3, WelcomeTime = 15, QuietTime = 2, PingTime = 5;

        private readonly string[] addresses;
        private readonly Func<CancellationToken, Task<string>> getToken;
        private readonly bool renews;
        private readonly double patience;
        private readonly Func<string, ISocket> dial;

        // At most one of these is set. With neither, the link waits until retryAt.
        private Task<string> token;
        private ISocket socket;

        private CancellationTokenSource tokenWait;
        private long attempt;
        private int freeTries;
        private bool pinged;
        private double retryAt = double.NegativeInfinity, stepAt, pingedAt, servedAt, lostAt;

        public Link(ClientOptions options, Func<string, ISocket> dial)
        {
            Task<string> fixedToken = Task.FromResult(options.Token);
            addresses = Addresses.Parse(options.Addresses);
            getToken = options.Refresh ?? (_ => fixedToken);
            renews = options.Refresh != null;
            patience = options.Patience?.TotalSeconds ?? double.PositiveInfinity;
            this.dial = dial;
        }

        /// <summary>Whether this connection has had its welcome.</summary>
        public bool Welcomed { get; set; }

        /// <summary>Whether this connection has brought a frame.</summary>
        public bool Served { get; private set; }

        public bool EverServed { get; private set; }

        private string Address => addresses[attempt % addresses.Length];

        /// <summary>Moves towards a connection. When it has just dialled, it returns the token to subscribe with, and otherwise null.</summary>
        public string Connect(double now)
        {
            if (socket != null || now < retryAt)
            {
                return null;
            }
            if (token == null)
            {
                (tokenWait, stepAt) = (new CancellationTokenSource(), now);
                token = AskForToken(tokenWait.Token);
            }
            if (!token.IsCompleted)
            {
                return now - stepAt < TokenTime ? null : throw ThrongException.Unavailable($"cannot get a token within {TokenTime} s");
            }
            string text = token.GetAwaiter().GetResult();
            (token, tokenWait, stepAt) = (null, null, now);
            socket = dial(Address);
            return text ?? "";
        }

        /// <summary>Returns the next message, or null. It throws if the connection is lost or silent.</summary>
        public Packet Receive(double now)
        {
            Packet packet = socket?.Receive();
            pinged &= packet == null;
            if (packet == null && socket != null && IsSilent(now))
            {
                throw ThrongException.Unavailable($"{Address} does not answer");
            }
            return packet;
        }

        public void Send(ArraySegment<byte> message) => socket.Send(message, false);

        public void Send(JsonTree message) => socket.Send(new ArraySegment<byte>(Encoding.UTF8.GetBytes(message.ToString())), true);

        public void Command(string name, JsonTree value) => Send(new JsonTree { ["command"] = new JsonTree { [name] = value } });

        public void NoteFrame(double now)
        {
            servedAt = Served ? servedAt : now;
            Served = EverServed = true;
        }

        public void Wait(TimeSpan time)
        {
            if (socket != null)
            {
                socket.Wait(time);
            }
            else
            {
                Thread.Sleep(time);
            }
        }

        /// <summary>Ends the connection, and reports whether another will be tried.</summary>
        public bool Retry(ThrongException error, double now)
        {
            // A stream that ends with its token can go on with a fresh one.
            bool renewable = Served && renews && error.Code == "unauthenticated";
            if (Served)
            {
                // Each address gets a try at once, unless the connection ended as soon as it began.
                freeTries = now - servedAt >= Addresses.MinBackoffSeconds ? addresses.Length : 0;
                lostAt = now;
            }
            Dispose();
            attempt++;
            if (!renewable && !error.Temporary)
            {
                return false;
            }
            if (!EverServed)
            {
                return attempt < addresses.Length;
            }
            // The wait grows slowly enough for a load balancer to get several tries in the first second.
            retryAt = freeTries > 0 ? now : now + Addresses.Jittered((now - lostAt) / 4);
            freeTries = Math.Max(freeTries - 1, 0);
            return now - lostAt < patience;
        }

        public void Dispose()
        {
            socket?.Dispose();
            tokenWait?.Cancel();
            (socket, token, tokenWait) = (null, null, null);
            Welcomed = Served = pinged = false;
        }

        private async Task<string> AskForToken(CancellationToken cancel)
        {
            try
            {
                return await getToken(cancel).ConfigureAwait(false);
            }
            catch (Exception e)
            {
                // A backend's own refusal, such as that the session is over, keeps its code and so can be final.
                var refusal = e as ThrongException;
                throw new ThrongException(refusal?.Code ?? "unavailable", "cannot get a token: " + e.Message, refusal?.Reason ?? "", cause: e);
            }
        }

        private bool IsSilent(double now)
        {
            if (!socket.Opened)
            {
                // The last address of a first connection gets longer, since no other try follows.
                return now - stepAt > (EverServed || attempt + 1 < addresses.Length ? DialTime : WelcomeTime);
            }
            double heardAt = socket.HeardAt;
            if (!Welcomed)
            {
                // A player's first welcome waits for as long as the world is paused.
                return EverServed && now - heardAt > WelcomeTime;
            }
            pinged &= heardAt <= pingedAt;
            if (!pinged && now - heardAt > QuietTime)
            {
                (pinged, pingedAt) = (true, now);
                Command("ping", true);
            }
            return pinged && now - pingedAt > PingTime;
        }
    }
}
