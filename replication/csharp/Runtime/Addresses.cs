using System;
using System.Collections.Generic;
using System.Linq;

namespace Throng
{
    /// <summary>What the client and the backend share in going from node to node.</summary>
    internal static class Addresses
    {
        public const double MinBackoffSeconds = 0.05, MaxBackoffSeconds = 2;

        private static readonly Random Random = new Random(Guid.NewGuid().GetHashCode());

        /// <summary>Returns each HOST:PORT or URL as an HTTP URL without a slash at the end.</summary>
        public static string[] Parse(IEnumerable<string> addresses)
        {
            string[] urls = addresses.Select(Parse).ToArray();
            return urls.Length > 0 ? urls : throw new ArgumentException("no address to connect to");
        }

        /// <summary>The jitter keeps a dead node's clients from all arriving at once.</summary>
        public static double Jittered(double backoff)
        {
            lock (Random)
            {
                return Math.Min(Math.Max(backoff, MinBackoffSeconds), MaxBackoffSeconds) * (1 + Random.NextDouble()) / 2;
            }
        }

        private static string Parse(string address)
        {
            string text = address != null && address.Contains("://") ? address : "http://" + address;
            if (!Uri.TryCreate(text, UriKind.Absolute, out Uri url) || url.Scheme is not ("http" or "https" or "ws" or "wss"))
            {
                throw new ArgumentException($"the address \"{address}\" is neither HOST:PORT nor an HTTP URL");
            }
            return (url.Scheme is "http" or "ws" ? "http://" : "https://") + url.Authority + url.AbsolutePath.TrimEnd('/');
        }
    }
}
