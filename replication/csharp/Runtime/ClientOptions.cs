using System;
using System.Collections.Generic;
using System.Net.WebSockets;
using System.Threading;
using System.Threading.Tasks;

namespace Throng
{
    /// <summary>Where to connect and what to see. A client reads it once, when it is made.</summary>
    public sealed class ClientOptions
    {
        /// <summary>Nodes of one cluster, as HOST:PORT or URLs. They are tried in turn.</summary>
        public List<string> Addresses { get; } = new List<string>();

        /// <summary>Needed if the cluster has a secret. With the token that Admit returns, the client is that player.</summary>
        public string Token { get; set; }

        /// <summary>
        /// If set, Poll calls it for the token of each connection, in place of Token.
        /// For a player it should renew the session: see <see cref="Backend.RenewAsync"/>.
        /// </summary>
        public Func<CancellationToken, Task<string>> Refresh { get; set; }

        /// <summary>What to see at first. Null is everything.</summary>
        public Selection Selection { get; set; }

        /// <summary>Turns off the rounding of floats, at many times the bandwidth.</summary>
        public bool Exact { get; set; }

        /// <summary>How long to try to reconnect. Null is for ever.</summary>
        public TimeSpan? Patience { get; set; }

        /// <summary>Sets a proxy, headers or certificates on each WebSocket.</summary>
        public Action<ClientWebSocketOptions> ConfigureSocket { get; set; }
    }
}
